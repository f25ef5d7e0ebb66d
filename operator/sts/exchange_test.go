package sts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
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
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	"lockstep.local/lockstep/operator/adopt"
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
	events      *events.FakeRecorder
	// minio is that of tenant t, and minios has every tenant's by the address of its pod.
	minio  *fakeMinIO
	minios map[string]*fakeMinIO
	// made counts the objects, to give each a UID and an age.
	made int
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
	f.events, f.minios = events.NewFakeRecorder(1000), map[string]*fakeMinIO{}
	f.exchange = newExchange(api, api, f.events, func(address, _ string, _ protocol.Content) (server, error) { return f.minios[address], nil }, Options{MaxDuration: time.Hour})
	f.minio = f.addTenant("ns", "t", "")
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

func (f *fixture) named(namespace, name string) metav1.ObjectMeta {
	f.made++
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(strconv.Itoa(f.made)), Generation: 1, CreationTimestamp: metav1.Unix(int64(f.made), 0)}
}

func (f *fixture) addTenant(namespace, name, service string, env ...protocol.Var) *fakeMinIO {
	named := func(name string) metav1.ObjectMeta { return f.named(namespace, name) }
	gen := protocol.Generation{Number: 1, ID: "a", Content: protocol.Content{
		Image: "minio", Env: env, Pools: protocol.Pools{{Name: "a", StatefulSet: name + "-a", Servers: 1, Drives: 1, SetSize: 1}},
	}}
	pod := &corev1.Pod{ObjectMeta: named(name + "-a-0"), Status: corev1.PodStatus{
		PodIP: fmt.Sprintf("127.0.0.%d", len(f.minios)+1), Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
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
		&v2.Tenant{ObjectMeta: named(name), Spec: v2.TenantSpec{Services: &v2.Services{MinIO: &v2.Service{Name: service}}}}, configMap, pod,
		&corev1.Secret{ObjectMeta: named(names.GenerationSecret(name)), Data: map[string][]byte{names.GenerationKeyPrefix + "a": encodedGen}},
	} {
		must(f.t, f.client.Create(f.t.Context(), object))
	}
	must(f.t, f.client.Patch(f.t.Context(), configMap, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(names.FieldManager)))
	server := newFakeMinIO(namespace + "/" + name)
	f.minios[pod.Status.PodIP+":9000"] = server
	return server
}

// bind names the binding as it is told, and the account by what precedes any dash.
func (f *fixture) bind(name, tenant string, policies ...string) {
	account, _, _ := strings.Cut(name, "-")
	must(f.t, f.client.Create(f.t.Context(), &v1beta1.PolicyBinding{ObjectMeta: f.named("ns", name), Spec: v1beta1.PolicyBindingSpec{
		Application: v1beta1.Application{Namespace: "apps", ServiceAccount: account}, Policies: policies, Tenant: tenant,
	}}))
}

func token(account string) string { return accountPrefix + "apps:" + account + " " + Audience }

// ask goes through MinIO's own client, and returns "code: message" or "".
func (f *fixture) ask(path, token, policy string, seconds int) string {
	f.t.Helper()
	provider := credentials.STSWebIdentity{STSEndpoint: f.url + path, Policy: policy, GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
		return &credentials.WebIdentityToken{Token: token, Expiry: seconds}, nil
	}}
	value, err := provider.RetrieveWithCredContext(nil)
	if refused, ok := errors.AsType[credentials.ErrorResponse](err); ok {
		if strings.Contains(refused.STSError.Message, "hunter2") {
			f.t.Errorf("the refusal quotes a secret: %v", err)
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
		token("partly"):                         "AccessDenied: MinIO has no policy raed",
		token("typo"):                           "AccessDenied: MinIO has no policy raed",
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
	for seconds, want := range map[int]time.Duration{0: time.Hour, 900: 15 * time.Minute, maxSeconds: time.Hour} {
		if problem := f.ask("/sts/ns", token("app"), "", seconds); problem != "" || f.minio.last().lifetime != want {
			t.Errorf("%d s: %s %v", seconds, problem, f.minio.last().lifetime)
		}
	}
	expect(t, "too short", f.ask("/sts/ns", token("app"), "", 899), "DurationSeconds")
	expect(t, "too long", f.ask("/sts/ns", token("app"), "", maxSeconds+1), "DurationSeconds")
	expect(t, "no JSON", f.ask("/sts/ns", token("app"), "readonly", 0), "MalformedPolicyDocument")
	expect(t, "another bucket", f.ask("/sts/ns", token("app"), strings.Replace(readPolicy, "b/*", "c/*", 1), 0), "AccessDenied")
	expect(t, "a folder", f.ask("/sts/ns", token("app"), strings.Replace(readPolicy, "b/*", "b/in/*", 1), 0), "")
	expect(t, "its policy", f.minio.last().policy, `"Resource":["arn:aws:s3:::b/in/*"]}]}`)

	response, err := http.Post(f.url+"/sts/ns?Version="+apiVersion+"&Action="+action+"&WebIdentityToken=x&PolicyArns.member.1.arn=y", "", nil)
	must(t, err)
	defer response.Body.Close()
	expect(t, "PolicyArns", response.Status, "400")
}

func TestABindingIsForOneTenant(t *testing.T) {
	f := newFixture(t)
	second := f.addTenant("ns", "second", "s3")
	f.bind("other", "second", "read")
	expect(t, "the first, as before", f.ask("/sts/ns", token("app"), "", 0), "")
	expect(t, "the second", f.ask("/sts/ns/second", token("other"), "", 0), "")
	expect(t, "the first's parent", f.minio.last().parent, ".apps.app.")
	expect(t, "the second's parent", second.last().parent, ".apps.other.")
	expect(t, "the first's binding on the second", f.ask("/sts/ns/second", token("app"), "", 0), "AccessDenied")
	expect(t, "the second's binding on the first", f.ask("/sts/ns", token("other"), "", 0), "AccessDenied")
}

func TestABindingDoesNotMoveToAnotherTenant(t *testing.T) {
	f := newFixture(t)
	f.addTenant("ns", "second", "s3")
	expect(t, "at first", f.state("app"), "on tenant t")
	must(t, f.client.Delete(t.Context(), &v2.Tenant{ObjectMeta: f.named("ns", "t")}))
	expect(t, "the tenant that is left", f.ask("/sts/ns", token("app"), "", 0), "AccessDenied")
	expect(t, "status", f.state("app"), "TenantUnavailable: the binding was made for tenant t")
	f.edit("app", func(spec *v1beta1.PolicyBindingSpec) { spec.Tenant = "second" })
	expect(t, "once it is named", f.ask("/sts/ns", token("app"), "", 0), "")
}

func TestAStartingServerDropsNoDenial(t *testing.T) {
	f := newFixture(t)
	f.minio.policies["readwrite"] = strings.Replace(readPolicy, "b/*", "narrowed/*", 1)
	f.bind("both", "", "readwrite", "deny")
	f.bind("redefined", "", "readwrite")
	for account, want := range map[string]string{"both": "b/secret", "redefined": "narrowed/*"} {
		for _, restart := range []*bool{&f.minio.loading, &f.minio.restartsOnce} {
			*restart = true
			expect(t, account, f.ask("/sts/ns", token(account), "", 0), "")
			expect(t, "its policy", f.minio.last().policy, want)
		}
	}
	before := f.minio.last()
	f.minio.loading, f.minio.stuck = true, true
	expect(t, "a server that never loads", f.ask("/sts/ns", token("redefined"), "", 0), "ServiceUnavailable: MinIO does not confirm")
	expect(t, "the earlier credentials", f.minio.rights(before), "readwrite")
}

func TestCredentialsLastNoLongerThanAllowed(t *testing.T) {
	f := newFixture(t)
	f.maxDuration = 12 * time.Hour
	for seconds, want := range map[int]string{0: "1h0m0s", 7200: "2h0m0s", maxSeconds: "12h0m0s"} {
		expect(t, "a request", f.ask("/sts/ns", token("app"), "", seconds), "")
		expect(t, "its lifetime", f.minio.last().lifetime.String(), want)
	}
	f.minio.fixedLifetime = 720 * time.Hour
	expect(t, "a server that gives more", f.ask("/sts/ns", token("app"), "", 900), "AccessDenied: MINIO_STS_DURATION")

	for text, valid := range map[string]bool{"1h": true, "15m": true, " 8760h\n": true, "14m": false, "8761h": false, "1d": false, "3600": false, "-1h": false} {
		if _, err := ParseMaxDuration(text); (err == nil) != valid {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestATenantThatCannotEnforceABindingIssuesNothing(t *testing.T) {
	for setting, want := range map[string]string{
		"MINIO_POLICY_PLUGIN_URL=http://127.0.0.1": "authorization plugin",
		"MINIO_POLICY_OPA_URL=http://127.0.0.1":    "authorization plugin",
		"MINIO_IDENTITY_LDAP_SERVER_ADDR=ldap:636": "uses LDAP",
		"MINIO_STS_DURATION=61m":                   "sts.maxDuration",
		"MINIO_STS_DURATION=1h":                    "",
	} {
		f := newFixture(t)
		name, value, _ := strings.Cut(setting, "=")
		f.addTenant("ns", "second", "s3", protocol.Var{Name: name, Value: value})
		f.bind("other", "second", "read")
		expect(t, setting, f.ask("/sts/ns/second", token("other"), "", 0), want)
		expect(t, "its status", f.state("other"), cmp.Or(want, "Ready"))
	}
	f := newFixture(t)
	f.minio.plugin = true
	expect(t, "a plugin that was set with mc", f.ask("/sts/ns", token("app"), "", 0), "authorization plugin")
}

func TestAReleasedTenantIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v2.AdoptAnnotation, adopt.Release)
	must(t, f.client.Patch(t.Context(), &v2.Tenant{ObjectMeta: f.named("ns", "t")}, client.RawPatch(types.MergePatchType, patch)))
	expect(t, "status", f.state("app"), "has not adopted it")
	expect(t, "events", f.takeEvents(), "")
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
	_, err := f.keeper().visit(f.t.Context(), "ns", true)
	b := &v1beta1.PolicyBinding{}
	must(f.t, errors.Join(err, f.reader.Get(f.t.Context(), client.ObjectKey{Namespace: "ns", Name: name}, b)))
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
	must(t, f.client.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: f.named("ns", names.Record("t"))}))
	expect(t, "not adopted", f.state("app"), "has not adopted it")
}
