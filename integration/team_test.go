//go:build integration

package integration

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/minio/madmin-go/v3"
	"github.com/minio/minio-go/v7"
	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/integration/load"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

const team = `
spec:
  policies:
    - name: reports
      document:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "s3:*", Resource: ["arn:aws:s3:::reports", "arn:aws:s3:::reports/*"], Condition: {Bool: {"aws:SecureTransport": true}}}
  users: [{name: app, generate: true, policies: [reports]}]
  buckets:
    - name: reports
      versioning: Enabled
      quota: 1Gi
      encryption: {type: SSE-S3}
      anonymous: none
      lifecycle:
        - {prefix: tmp/, expirationDays: 7}
        - {noncurrentExpirationDays: 30, keepNoncurrentVersions: 2}
        - {prefix: old/, keepNoncurrentVersions: 1}
        - {expireDeleteMarkers: true}
    - {name: site, anonymous: download, region: eu-west-1, quota: 0, lifecycle: [], encryption: {type: None}}
    - {name: drop, anonymous: upload, encryption: {type: SSE-KMS, key: lab}}
    - {name: open, anonymous: public, versioning: Suspended}
`

// clientFrom uses nothing but what a generated Secret holds.
func clientFrom(tn *lab.Tenant, name string) (s3 *minio.Client, as func(user, password string) *minio.Client) {
	tn.T.Helper()
	var secret corev1.Secret
	tn.Read(name, &secret)
	endpoint, err := url.Parse(string(secret.Data["AWS_ENDPOINT_URL"]))
	lab.Must(tn.T, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data["ca.crt"])
	as = func(user, password string) *minio.Client {
		s3, err := load.NewClient(endpoint.Host, user, password, &tls.Config{RootCAs: roots})
		lab.Must(tn.T, err)
		return s3
	}
	return as(string(secret.Data["AWS_ACCESS_KEY_ID"]), string(secret.Data["AWS_SECRET_ACCESS_KEY"])), as
}

func TestATeamFromGit(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1))
	tn.Object.Spec.RequestAutoCert = nil
	tn.Object.Spec.Env = []corev1.EnvVar{{Name: "MINIO_KMS_SECRET_KEY", Value: "lab:" + strings.Repeat("A", 43) + "="}}
	tn.Start()
	tn.Kubectl("patch", "tenant", tn.Name, "--type=merge", "--patch", team)
	mustPlugin(tn, "wait", tn.Name)
	ctx, root := t.Context(), tn.S3(lab.Service)
	app, as := clientFrom(tn, "app")
	put := func(s3 *minio.Client, bucket string) error {
		_, err := s3.PutObject(ctx, bucket, "key", strings.NewReader("text"), 4, minio.PutObjectOptions{})
		return err
	}
	denied := func(err error) error {
		return lab.Equal("status", minio.ToErrorResponse(err).StatusCode, http.StatusForbidden)
	}

	lab.Must(t, errors.Join(put(app, "reports"), denied(put(app, "site")), put(root, "site")))
	info, err := app.StatObject(ctx, "reports", "key", minio.StatObjectOptions{})
	lab.Must(t, errors.Join(err, lab.Equal("versioned", info.VersionID != "", true), lab.Equal("encryption", info.Metadata.Get("X-Amz-Server-Side-Encryption"), "AES256")))
	for path, want := range map[string]int{"/site/key": http.StatusOK, "/reports/key": http.StatusForbidden} {
		got, _, err := tn.Fetch(lab.Service, path)
		lab.Must(t, errors.Join(err, lab.Equal("anonymous "+path, got, want)))
	}
	wantText(t, tn.MC("quota", "info", "lab/reports"), `1073741824`)
	wantText(t, tn.MC("ilm", "rule", "ls", "lab/reports"), `"Days":7`, `"NoncurrentDays":30`)
	wantText(t, strings.Join(tn.Get().Status.NotInEffect, ","), `^spec\.buckets\[site\]\.region$`)

	t.Run("what MinIO hands back is seen to be the same", func(t *testing.T) {
		tn := tn.In(t)
		written := func() (n int32) {
			for _, event := range append(tn.Events("BucketConfigured"), tn.Events("PolicyWritten")...) {
				if n++; event.Series != nil {
					n += event.Series.Count
				}
			}
			return n
		}
		lab.Eventually(t, "each write has its Event", func() error { return lab.Equal("writes", written(), 10) })
		// Any edit of a list has its other entries looked at again. These two are bad, and hold up nothing.
		tn.Kubectl("patch", "tenant", tn.Name, "--type=json", "--patch", `[
			{"op": "add", "path": "/spec/policies/0", "value": {"name": "bad", "document": {"Version": "2012-10-17", "Statement": "all"}}},
			{"op": "add", "path": "/spec/buckets/0", "value": {"name": "locked", "objectLock": true, "versioning": "Suspended"}}]`)
		tn.WaitCondition(v2.ConditionStalled, `spec.policies: "bad": MinIO refuses`, `spec.buckets: "locked": MinIO refuses its versioning`)
		lab.Eventually(t, "the last Event is there", func() error { return lab.Equal("buckets made", len(tn.Events("BucketCreated")), 5) })
		lab.Must(t, lab.Equal("writes", written(), 10))
	})

	t.Run("a user that leaves is disabled, with its access keys, and comes back", func(t *testing.T) {
		tn := tn.In(t)
		var secret corev1.Secret
		tn.Read("app", &secret)
		key, err := tn.Admin(lab.Service).AddServiceAccount(ctx, madmin.AddServiceAccountReq{TargetUser: string(secret.Data[v2.UserNameKey])})
		lab.Must(t, err)
		child, users := as(key.AccessKey, key.SecretKey), tn.Get().Spec.Users
		lab.Must(t, put(child, "reports"))
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Users = nil })
		lab.Eventually(t, "both are refused", func() error { return errors.Join(denied(put(app, "reports")), denied(put(child, "reports"))) })
		tn.Edit(func(tenant *v2.Tenant) { tenant.Spec.Users = users })
		lab.Eventually(t, "both work again", func() error { return errors.Join(put(app, "reports"), put(child, "reports")) })
	})
}
