//go:build integration

package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
)

const workload = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
---
{apiVersion: sts.min.io/v1alpha1, kind: PolicyBinding, metadata: {name: app},
 spec: {application: {namespace: %s, serviceaccount: app}, policies: [own-bucket]}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  serviceAccountName: app
  containers:
  - {name: app, image: "lab.local/pause:1", volumeMounts: [{name: token, mountPath: /token}]}
  volumes:
  - name: token
    projected:
      sources:
      - serviceAccountToken: {audience: sts.min.io, path: sts}
      - serviceAccountToken: {path: api}
`

func allowing(action, resource string) string {
	return fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":[%q],"Resource":["arn:aws:s3:::%s"]}]}`, action, resource)
}

// application is a pod whose account may do anything in the bucket "own", and nothing in "other".
type application struct {
	tn  *lab.Tenant
	web *http.Transport
	sts string
}

func startApplication(tn *lab.Tenant) application {
	tn.T.Helper()
	_, err := lab.Command(fmt.Sprintf(workload, tn.Namespace), "kubectl", "apply", "--namespace", tn.Namespace, "--filename", "-")
	lab.Must(tn.T, err)
	// A region that is not the default must be signed for.
	tn.Config = []string{"MINIO_SITE_REGION=" + region}
	tn.Start()
	ctx := context.Background()
	lab.Must(tn.T, tn.Admin(lab.Service).AddCannedPolicy(ctx, "own-bucket", []byte(allowing("s3:*", "own/*"))))
	var cluster corev1.ConfigMap
	tn.Read("kube-root-ca.crt", &cluster)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cluster.Data["ca.crt"]))
	// The endpoint keeps a CA of its own once an earlier test has made it take one.
	var endpoint corev1.Secret
	lab.Eventually(tn.T, "the endpoint has a certificate", func() error {
		return lab.Client.Get(ctx, client.ObjectKey{Namespace: lab.OperatorNamespace, Name: "sts-tls"}, &endpoint)
	})
	roots.AppendCertsFromPEM(endpoint.Data["ca.crt"])
	// A connection that the Service gives to an operator which has just gone is never answered.
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	app := application{tn, &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, "sts." + lab.OperatorNamespace + ".svc.cluster.local"}
	for _, bucket := range []string{"own", "other"} {
		lab.Must(tn.T, app.s3(credentials.NewStaticV4(tn.User, tn.Password, "")).MakeBucket(ctx, bucket, minio.MakeBucketOptions{}))
	}
	lab.Eventually(tn.T, "the application runs", func() error { return lab.Equal("ready", lab.IsReady(tn.Pod("app")), true) })
	return app
}

const region = "lab-north-1"

func (a application) token(name string) string {
	return a.tn.Kubectl("exec", "app", "--", "cat", "/token/"+name)
}

func (a application) login(token, policy string) (*credentials.Credentials, error) {
	session := credentials.New(&credentials.STSWebIdentity{
		Client: &http.Client{Transport: a.web}, Policy: policy,
		STSEndpoint:         "https://" + a.sts + ":4223/sts/" + a.tn.Namespace,
		GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) { return &credentials.WebIdentityToken{Token: token}, nil },
	})
	_, err := session.GetWithContext(nil)
	return session, err
}

func (a application) host() string { return "minio." + a.tn.Namespace + ".svc.cluster.local" }

func (a application) s3(session *credentials.Credentials) *minio.Client {
	s3, err := minio.New(a.host(), &minio.Options{Creds: session, Secure: a.tn.Object.TLS(), Transport: a.web, Region: region, MaxRetries: 1})
	lab.Must(a.tn.T, err)
	return s3
}

// mayWrite returns those of the paths that the session can write.
func (a application) mayWrite(session *credentials.Credentials) string {
	var allowed []string
	for _, path := range []string{"own/in/x", "own/x", "other/x"} {
		bucket, name, _ := strings.Cut(path, "/")
		_, err := a.s3(session).PutObject(context.Background(), bucket, name, strings.NewReader("x"), 1, minio.PutObjectOptions{})
		if err == nil {
			allowed = append(allowed, path)
		} else if code := minio.ToErrorResponse(err).Code; code != "AccessDenied" && code != "InvalidAccessKeyId" {
			a.tn.T.Fatal(err)
		}
	}
	return strings.Join(allowed, " ")
}

func (a application) waitBinding(text string) {
	a.tn.T.Helper()
	lab.Eventually(a.tn.T, "the binding says "+text, func() error {
		table := a.tn.Kubectl("get", "policybinding", "app", "--output", "wide")
		return lab.Equal(table, strings.Contains(table, text), true)
	})
}

func refusedWith(err error, code, text string) error {
	refused, _ := errors.AsType[credentials.ErrorResponse](err)
	return lab.Equal(fmt.Sprintf("%v is %s with %q", err, code, text), refused.STSError.Code == code && strings.Contains(refused.STSError.Message, text), true)
}

func TestWorkloadIdentity(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Object.Spec.RequestAutoCert = nil
	app := startApplication(tn)
	token := app.token("sts")

	for policy, want := range map[string]string{
		"":                                   "own/in/x own/x",
		allowing("s3:*", "*"):                "own/in/x own/x",
		allowing("s3:PutObject", "own/in/*"): "own/in/x",
		allowing("s3:GetObject", "*"):        "",
	} {
		session, err := app.login(token, policy)
		lab.Must(t, err)
		lab.Must(t, lab.Equal("writes under "+policy, app.mayWrite(session), want))

		admin, err := madmin.NewWithOptions(app.host(), &madmin.Options{Creds: session, Secure: true, Transport: app.web})
		lab.Must(t, err)
		_, err = admin.AddServiceAccount(t.Context(), madmin.AddServiceAccountReq{})
		lab.Must(t, lab.Equal("making a lasting key", madmin.ToErrorResponse(err).Code, "AccessDenied"))
	}
	_, err := app.login(token, allowing("s3:*", "other/*"))
	lab.Must(t, refusedWith(err, "AccessDenied", "allow nothing"))
	_, err = app.login(token, allowing("s3:NoSuchAction", "own/*"))
	lab.Must(t, refusedWith(err, "MalformedPolicyDocument", "NoSuchAction"))
	_, err = app.login(app.token("api"), "")
	lab.Must(t, refusedWith(err, "InvalidIdentityToken", "audience"))

	app.waitBinding("gets own-bucket on tenant store")
	session, err := app.login(token, "")
	lab.Must(t, err)
	issued, err := session.GetWithContext(nil)
	lab.Must(t, err)
	info, err := tn.Admin(lab.Service).TemporaryAccountInfo(t.Context(), issued.AccessKeyID)
	lab.Must(t, errors.Join(err, lab.Equal(info.ParentUser+" is the account's own", strings.Contains(info.ParentUser, "."+tn.Namespace+".app."), true)))

	tn.Kubectl("patch", "policybinding", "app", "--type", "merge", "--patch", `{"spec":{"policies":["own-bucket","absent"]}}`)
	_, err = app.login(token, "")
	lab.Must(t, refusedWith(err, "AccessDenied", "no policy absent"))
	tn.Kubectl("patch", "policybinding", "app", "--type", "merge", "--patch", `{"spec":{"policies":["own-bucket"]}}`)
	app.waitBinding("gets own-bucket on tenant store")
	lab.Eventually(t, "the credentials work", func() error { return lab.Equal("writes", app.mayWrite(session), "own/in/x own/x") })

	tn.Kubectl("delete", "policybinding", "app")
	_, err = app.login(token, "")
	lab.Must(t, errors.Join(refusedWith(err, "AccessDenied", "no PolicyBinding"), tn.Conceals(token)))
	lab.Eventually(t, "the credentials stop working", func() error {
		return errors.Join(lab.Equal("writes", app.mayWrite(session), ""), hasEvent(tn, "WorkloadRevoked", info.ParentUser))
	})
}
