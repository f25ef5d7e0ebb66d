package sts

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

const readPolicy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":["s3:GetObject"],"Resource":["arn:aws:s3:::b/*"]}]}`

// fixture is an endpoint in front of tenant ns/t, where apps/app is bound to the policy "read".
type fixture struct {
	t *testing.T
	*exchange
	url         string
	reviewError error
	// dialed, issued and lifetime describe the last session.
	dialed, issued string
	lifetime       time.Duration
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	f, scheme := &fixture{t: t}, runtime.NewScheme()
	must(t, errors.Join(corev1.AddToScheme(scheme), v2.AddToScheme(scheme), v1beta1.AddToScheme(scheme)))
	api := fake.NewClientBuilder().WithScheme(scheme).WithReturnManagedFields().WithStatusSubresource(&v1beta1.PolicyBinding{}).WithInterceptorFuncs(interceptor.Funcs{Create: f.create}).Build()
	f.exchange = &exchange{client: api, reader: api, clusterDomain: "example.internal", dial: func(address, _ string, _ protocol.Content) (server, error) {
		f.dialed = address
		return f, nil
	}}
	f.addTenant("t", "")
	f.bind("app", "", "read")
	web := httptest.NewServer(f.handler())
	t.Cleanup(web.Close)
	f.url = web.URL
	return f
}

// create reviews tokens of the form "user audience". Without an audience it is an authenticator that ignores them.
func (f *fixture) create(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.CreateOption) error {
	review, isReview := object.(*authenticationv1.TokenReview)
	if !isReview {
		return c.Create(ctx, object, opts...)
	}
	user, audience, _ := strings.Cut(review.Spec.Token, " ")
	review.Status.User.Username, review.Status.Audiences = user, strings.Fields(audience)
	review.Status.Authenticated = user != "expired" && (audience == "" || audience == strings.Join(review.Spec.Audiences, " "))
	return f.reviewError
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }

func (f *fixture) addTenant(name, service string) {
	gen := protocol.Generation{Number: 1, ID: "a", Content: protocol.Content{
		Image: "minio", Pools: protocol.Pools{{Name: "a", StatefulSet: name + "-a", Servers: 1, Drives: 1, SetSize: 1}},
	}}
	encodedGen, err := gen.Encode()
	must(f.t, err)
	rec := protocol.NewRecord("uid", "1", nil)
	rec.Proposed, rec.Committed = new(gen.Ref()), new(gen.Ref())
	patch, err := record.Patch(rec)
	must(f.t, err)
	configMap := &corev1.ConfigMap{ObjectMeta: named(names.Record(name))}
	configMap.UID, configMap.Labels = "uid", map[string]string{v2.TenantLabel: name}
	for _, object := range []client.Object{
		&v2.Tenant{ObjectMeta: named(name), Spec: v2.TenantSpec{Services: &v2.Services{MinIO: &v2.Service{Name: service}}}}, configMap,
		&corev1.Secret{ObjectMeta: named(names.GenerationSecret(name)), Data: map[string][]byte{names.GenerationKeyPrefix + "a": encodedGen}},
	} {
		must(f.t, f.client.Create(f.t.Context(), object))
	}
	must(f.t, f.client.Patch(f.t.Context(), configMap, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(names.FieldManager)))
}

func (f *fixture) bind(account, tenant string, policies ...string) {
	must(f.t, f.client.Create(f.t.Context(), &v1beta1.PolicyBinding{ObjectMeta: named(account), Spec: v1beta1.PolicyBindingSpec{
		Application: v1beta1.Application{Namespace: "apps", ServiceAccount: account}, Policies: policies, Tenant: tenant,
	}}))
}

func (f *fixture) PolicyDocument(_ context.Context, name string) ([]byte, error) {
	switch name {
	case "read":
		return []byte(readPolicy), nil
	case "unreadable":
		return nil, errors.New("hunter2")
	}
	return nil, minio.ErrNoSuchPolicy
}

func (f *fixture) NewSession(_ context.Context, policy string, lifetime time.Duration) (minio.Session, error) {
	f.issued, f.lifetime = policy, lifetime
	return minio.Session{AccessKey: "access", SecretKey: "secret", Token: "token", Expires: time.Now().Add(lifetime)}, nil
}

func token(account string) string { return accountPrefix + "apps:" + account + " " + Audience }

// ask goes through MinIO's own client, and returns "code: message" or "".
func (f *fixture) ask(path, token, policy string, seconds int) string {
	f.t.Helper()
	f.issued = ""
	provider := credentials.STSWebIdentity{STSEndpoint: f.url + path, Policy: policy, GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
		return &credentials.WebIdentityToken{Token: token, Expiry: seconds}, nil
	}}
	value, err := provider.RetrieveWithCredContext(nil)
	if refused, ok := errors.AsType[credentials.ErrorResponse](err); ok {
		if f.issued != "" || strings.Contains(refused.STSError.Message, "hunter2") {
			f.t.Errorf("%v, with a session %q", err, f.issued)
		}
		return refused.STSError.Code + ": " + refused.STSError.Message
	}
	if err != nil || value.AccessKeyID+value.SecretAccessKey+value.SessionToken != "accesssecrettoken" || value.Expiration.Before(time.Now()) {
		f.t.Fatalf("%+v, %v", value, err)
	}
	return ""
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || (want == "") != (got == "") {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestWhoGetsCredentials(t *testing.T) {
	f := newFixture(t)
	f.bind("typo", "", "raed")
	f.bind("partly", "", "raed", "read")
	f.bind("unlucky", "", "read", "unreadable")
	f.bind("empty", "")
	for token, want := range map[string]string{
		token("app") + "\n":                     "",
		token("partly"):                         "",
		token("typo"):                           "AccessDenied: the policies allow nothing: MinIO has no policy raed",
		token("empty"):                          "AccessDenied",
		token("unlucky"):                        "ServiceUnavailable",
		token("stranger"):                       "AccessDenied",
		accountPrefix + "ns:app " + Audience:    "AccessDenied",
		accountPrefix + "apps:app kubernetes":   "InvalidIdentityToken",
		accountPrefix + "apps:app":              "InvalidIdentityToken",
		"apps:app " + Audience:                  "not a service account's",
		"expired " + Audience:                   "InvalidIdentityToken",
		"":                                      "MissingParameter",
		strings.Repeat("hunter2", maxBody/7+10): "at most",
	} {
		expect(t, token[:min(len(token), 60)], f.ask("/sts/ns", token, "", 0), want)
	}
	expect(t, "with a slash", f.ask("/sts/ns/", token("app"), "", 0), "")
	expect(t, "another namespace", f.ask("/sts/other", token("app"), "", 0), "AccessDenied")
	f.namespaces = []string{"other"}
	expect(t, "a namespace that is not watched", f.ask("/sts/ns", token("app"), "", 0), "AccessDenied")
}

func TestParameters(t *testing.T) {
	f := newFixture(t)
	for seconds, want := range map[int]time.Duration{0: time.Hour, 900: 15 * time.Minute} {
		if problem := f.ask("/sts/ns", token("app"), "", seconds); problem != "" || f.lifetime != want {
			t.Errorf("%d s: %s %v", seconds, problem, f.lifetime)
		}
	}
	expect(t, "too short", f.ask("/sts/ns", token("app"), "", 899), "DurationSeconds")
	expect(t, "too long", f.ask("/sts/ns", token("app"), "", maxSeconds+1), "DurationSeconds")
	expect(t, "no JSON", f.ask("/sts/ns", token("app"), "readonly", 0), "MalformedPolicyDocument")
	expect(t, "another bucket", f.ask("/sts/ns", token("app"), strings.Replace(readPolicy, "b/*", "c/*", 1), 0), "AccessDenied")
	expect(t, "a folder", f.ask("/sts/ns", token("app"), strings.Replace(readPolicy, "b/*", "b/in/*", 1), 0), "")
	expect(t, "its policy", f.issued, `"Resource":["arn:aws:s3:::b/in/*"]}]}`)

	response, err := http.Post(f.url+"/sts/ns?Version="+apiVersion+"&Action="+action+"&WebIdentityToken=x&PolicyArns.member.1.arn=y", "", nil)
	must(t, err)
	defer response.Body.Close()
	expect(t, "PolicyArns", response.Status, "400")
}

func TestABindingIsForOneTenant(t *testing.T) {
	f := newFixture(t)
	f.addTenant("second", "s3")
	f.bind("other", "second", "read")
	expect(t, "the first, as before", f.ask("/sts/ns", token("app"), "", 0), "")
	expect(t, "its address", f.dialed, "minio.ns.svc.example.internal:80")
	expect(t, "the second", f.ask("/sts/ns/second", token("other"), "", 0), "")
	expect(t, "its address", f.dialed, "s3.ns.svc.example.internal:80")
	expect(t, "the first's binding on the second", f.ask("/sts/ns/second", token("app"), "", 0), "AccessDenied")
	expect(t, "the second's binding on the first", f.ask("/sts/ns", token("other"), "", 0), "AccessDenied")
}

func TestWithRolesOnly(t *testing.T) {
	f := newFixture(t)
	f.reviewError = errors.New("the API server is down")
	expect(t, "a failed review", f.ask("/sts/ns", token("app"), "", 0), "ServiceUnavailable")
	f.reviewError = apierrors.NewForbidden(schema.GroupResource{Resource: "tokenreviews"}, "", errors.New("no"))
	expect(t, "a forbidden review", f.ask("/sts/ns", token("app"), "", 0), "sts.reviewTokens")
	expect(t, "status", f.state("app"), "EndpointUnavailable: the STS endpoint: the operator may not create TokenReviews")
}

func (f *fixture) binding(name string) *v1beta1.PolicyBinding {
	r := reporter{exchange: f.exchange, endpointFault: func() error { return nil }}
	b := &v1beta1.PolicyBinding{}
	must(f.t, errors.Join(r.report(f.t.Context()), f.reader.Get(f.t.Context(), client.ObjectKey{Namespace: "ns", Name: name}, b)))
	return b
}

func (f *fixture) state(name string) string {
	status := f.binding(name).Status
	return status.CurrentState + ": " + status.Conditions[0].Message
}

func TestBindingsSayWhetherTheyWork(t *testing.T) {
	f := newFixture(t)
	f.bind("typo", "", "raed")
	f.bind("lost", "nobody", "read")
	expect(t, "app", f.state("app"), "Ready: system:serviceaccount:apps:app gets read on tenant t")
	expect(t, "typo", f.state("typo"), "InvalidPolicy: MinIO has no policy raed")
	expect(t, "lost", f.state("lost"), "TenantUnavailable")
	if before, after := f.binding("typo").ResourceVersion, f.binding("typo").ResourceVersion; before != after {
		t.Error("an idle binding is written")
	}
	must(t, f.client.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: named(names.Record("t"))}))
	expect(t, "not adopted", f.state("app"), "has not adopted it")
}
