//go:build integration && long

package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

// loginWithAWS asks once, through the provider that AWS's SDK uses for AWS_WEB_IDENTITY_TOKEN_FILE.
func (a application) loginWithAWS(token string, lifetime time.Duration) (aws.Credentials, error) {
	client := sts.New(sts.Options{
		Region: region, BaseEndpoint: new("https://" + a.sts + ":4223/sts/" + a.tn.Namespace), HTTPClient: &http.Client{Transport: a.web}, RetryMaxAttempts: 1,
	})
	return stscreds.NewWebIdentityRoleProvider(client, "arn:aws:iam::000000000000:role/unused", identityToken(token),
		func(o *stscreds.WebIdentityRoleOptions) { o.Duration = lifetime }).Retrieve(context.Background())
}

func awsCode(err error) string {
	if refused, ok := errors.AsType[smithy.APIError](err); ok {
		return refused.ErrorCode()
	}
	return fmt.Sprint(err)
}

// writesOn checks to which buckets the credentials can write through each of the pods.
func (a application) writesOn(pods []string, c aws.Credentials, want string) (faults error) {
	for _, pod := range pods {
		s3, err := minio.New(a.tn.Pod(pod).Status.PodIP+":9000", &minio.Options{
			Creds: credentials.NewStaticV4(c.AccessKeyID, c.SecretAccessKey, c.SessionToken), Region: region, MaxRetries: 1,
		})
		lab.Must(a.tn.T, err)
		var allowed []string
		for _, bucket := range []string{"own", "other"} {
			_, err := s3.PutObject(context.Background(), bucket, "x", strings.NewReader("x"), 1, minio.PutObjectOptions{})
			if code := minio.ToErrorResponse(err).Code; err == nil {
				allowed = append(allowed, bucket)
			} else if code != "AccessDenied" && code != "InvalidAccessKeyId" {
				return err
			}
		}
		faults = errors.Join(faults, lab.Equal("writes through "+pod, strings.Join(allowed, " "), want))
	}
	return faults
}

func TestLongWorkloadIdentityWithTheAWSSDK(t *testing.T) {
	lab.Serial(t)
	tn := lab.NewTenant(t, lab.Pool("a", 4, 1))
	app := startApplication(tn)
	tn.WaitAllDrivesSeen()
	token, pods := app.token("sts"), []string{"store-a-0", "store-a-1", "store-a-2", "store-a-3"}
	bind := func() {
		_, err := lab.Command(fmt.Sprintf(`{apiVersion: sts.min.io/v1beta1, kind: PolicyBinding, metadata: {name: app},
 spec: {application: {namespace: %s, serviceaccount: app}, policies: [readwrite, not-other]}}`, tn.Namespace), "kubectl", "replace", "--force", "--namespace", tn.Namespace, "--filename", "-")
		lab.Must(t, err)
	}
	lasts := func(asked, want time.Duration) (aws.Credentials, error) {
		c, err := app.loginWithAWS(token, asked)
		return c, errors.Join(err, lab.Equal("the lifetime", time.Until(c.Expires).Round(5*time.Minute), want))
	}
	const year = 365 * 24 * time.Hour
	lab.Must(t, tn.Admin(lab.Service).AddCannedPolicy(t.Context(), "not-other", []byte(strings.Replace(allowing("s3:*", "other/*"), "Allow", "Deny", 1))))
	bind()

	t.Log("Credentials have the bound policies, for an hour at most.")
	first, err := lasts(year, time.Hour)
	lab.Must(t, err)
	_, err = lasts(15*time.Minute, 15*time.Minute)
	lab.Must(t, errors.Join(err, app.writesOn(pods, first, "own")))

	t.Log("A noisy client is throttled, and another from its address is not.")
	var noise errgroup.Group
	for range 4 {
		noise.Go(func() error {
			for range 1000 {
				_, err := app.loginWithAWS("not-a-token", 0)
				if awsCode(err) == "Throttling" {
					return nil
				} else if awsCode(err) != "InvalidIdentityToken" {
					return fmt.Errorf("the answer to a bad token: %w", err)
				}
			}
			return errors.New("it was never throttled")
		})
	}
	lab.Must(t, noise.Wait())
	_, err = app.loginWithAWS(token, 0)
	lab.Must(t, err)

	t.Log("No credentials lose the Deny while MinIO starts. Sessions of root make that take longer.")
	var lasting credentials.Value
	for range 500 {
		role := credentials.STSAssumeRole{STSEndpoint: "http://" + app.host(), Options: credentials.STSAssumeRoleOptions{
			AccessKey: tn.User, SecretKey: tn.Password, Location: region, DurationSeconds: int(year.Seconds()),
		}}
		lasting, err = role.RetrieveWithCredContext(nil)
		lab.Must(t, err)
	}
	var issued []aws.Credentials
	var asking sync.WaitGroup
	var mu sync.Mutex
	restarting, restarted := context.WithCancel(t.Context())
	defer restarted()
	asking.Go(func() {
		for pace := time.Tick(150 * time.Millisecond); restarting.Err() == nil; <-pace {
			asking.Go(func() {
				c, err := app.loginWithAWS(token, 0)
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					issued = append(issued, c)
				}
			})
		}
	})
	tn.Change(func() { tn.Annotate(v2.RestartAnnotation, "1") })
	ready := time.Now()
	lab.Eventually(t, "requests are served again", func() error {
		mu.Lock()
		defer mu.Unlock()
		return lab.Equal("one was served", slices.ContainsFunc(issued, func(c aws.Credentials) bool { return c.Expires.After(ready.Add(time.Hour)) }), true)
	})
	restarted()
	asking.Wait()
	tn.WaitAllDrivesSeen()
	t.Logf("%d were issued meanwhile", len(issued))
	for i, c := range append(issued, first) {
		lab.Must(t, app.writesOn(pods[i%4:i%4+1], c, "own"))
	}

	t.Log("A session of root, as earlier releases issued, goes on working, and the next operator reports it.")
	lab.Must(t, app.writesOn(pods, aws.Credentials{AccessKeyID: lasting.AccessKeyID, SecretAccessKey: lasting.SecretAccessKey, SessionToken: lasting.SessionToken}, "own other"))

	t.Log("Ours stop on every server if the binding went while the operator was down, though another has its name.")
	start := lab.StopOperator(t)
	bind()
	lab.Must(t, app.writesOn(pods, first, "own"))
	start()
	lab.Eventually(t, "they stop", func() error {
		return errors.Join(app.writesOn(pods, first, ""), hasEvent(tn, "LastingRootSessions", "a new root password ends them"))
	})

	t.Log("The cluster's administrator can allow more.")
	t.Cleanup(func() { upgradeChart(t) })
	upgradeChart(t, "sts.maxDuration=12h")
	var second aws.Credentials
	lab.Eventually(t, "they last longer", func() (err error) {
		second, err = lasts(year, 12*time.Hour)
		return err
	})
	lab.Must(t, errors.Join(app.writesOn(pods, second, "own"), app.writesOn(pods, first, "")))

	t.Log("They stop with their binding, and a restart of MinIO does not bring them back.")
	app.waitBinding("gets readwrite")
	tn.Kubectl("delete", "policybinding", "app")
	deleted := time.Now()
	lab.Eventually(t, "they stop", func() error { return app.writesOn(pods, second, "") })
	t.Logf("that took %s", time.Since(deleted).Round(10*time.Millisecond))
	_, err = app.loginWithAWS(token, 0)
	lab.Must(t, lab.Equal("a new request", awsCode(err), "AccessDenied"))
	tn.Change(func() { tn.Annotate(v2.RestartAnnotation, "2") })
	lab.Eventually(t, "they stay so", func() error { return errors.Join(app.writesOn(pods, first, ""), app.writesOn(pods, second, "")) })

	t.Log("Nothing is issued once an authorization plugin would overrule the policies, though no setting of the Tenant shows it.")
	listener, err := net.Listen("tcp", net.JoinHostPort(tn.Pod(pods[0]).Status.HostIP, "0"))
	lab.Must(t, err)
	plugin := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"result":true}`)
	})}}
	plugin.Start()
	defer plugin.Close()
	tn.MC("admin", "config", "set", "lab", "policy_plugin", "url="+plugin.URL)
	tn.Change(func() { tn.Annotate(v2.RestartAnnotation, "3") })
	bind()
	app.waitBinding("has an authorization plugin")
	_, err = app.loginWithAWS(token, 0)
	lab.Must(t, lab.Equal("a request", awsCode(err), "AccessDenied"))
}

func TestLongWorkloadIdentityWithRolesOnly(t *testing.T) {
	lab.Serial(t)
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	app := startApplication(tn)
	token := app.token("sts")
	t.Cleanup(func() { upgradeChart(t) })

	former := "sts." + tn.Namespace + ".svc.cluster.local"
	upgradeChart(t, "sts.extraHosts={"+former+"}")
	tn.Kubectl("create", "service", "externalname", "sts", "--external-name", app.sts)
	lab.Eventually(t, "the endpoint answers under a former name", func() error {
		_, err := application{tn, app.web, former}.login(token, "")
		return err
	})

	rolesOnly := []string{"watchedNamespaces={" + tn.Namespace + "}", "autoCert.signer=none"}
	upgradeChart(t, rolesOnly...)
	lab.Eventually(t, "the endpoint says what it lacks", func() error {
		_, err := app.login(token, "")
		return refusedWith(err, "ServiceUnavailable", "sts.reviewTokens")
	})
	app.waitBinding("may not create TokenReviews")
	tn.WaitReady()

	upgradeChart(t, append(rolesOnly, "sts.reviewTokens=true")...)
	app.waitBinding("gets own-bucket")
	session, err := app.login(token, "")
	lab.Must(t, err)
	lab.Must(t, lab.Equal("writes", app.mayWrite(session), "own/in/x own/x"))

	lab.Run(t, "helm", "uninstall", "--wait", "--namespace", lab.OperatorNamespace, lab.Release)
	lab.Must(t, lab.Equal("the binding is being deleted", tn.Kubectl("get", "policybinding", "app", "--output", "jsonpath={.metadata.deletionTimestamp}"), ""))
}
