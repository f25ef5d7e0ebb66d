package decode_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"lockstep.local/lockstep/operator/api/decode"
	"lockstep.local/lockstep/operator/api/sts/v1beta1"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// read decodes a list as Kubernetes' client does.
func read(t *testing.T, list runtime.Object, items ...string) {
	t.Helper()
	scheme := runtime.NewScheme()
	err := errors.Join(v2.AddToScheme(scheme), v1beta1.AddToScheme(scheme))
	_, _, cause := serializer.NewCodecFactory(scheme).UniversalDeserializer().Decode([]byte(`{"items":[`+strings.Join(items, ",")+`]}`), nil, list)
	if err := errors.Join(err, cause); err != nil {
		t.Fatal(err)
	}
}

func withStorage(size string) string {
	return fmt.Sprintf(`"pools":[{"servers":4},{"volumeClaimTemplate":{"spec":{"resources":{"requests":{"storage":%s}}}}}]`, size)
}

func TestOneTenantHidesNoOther(t *testing.T) {
	const size = "spec.pools[1].volumeClaimTemplate.spec.resources.requests.storage is not a quantity"
	for member, want := range map[string]string{
		withStorage(`"1Ti"`):                           "",
		withStorage(`1000000000000`):                   "",
		withStorage(`"1.5e12"`):                        "",
		`"env":[{"name":"COMMIT","value":"12e45678"}]`: "",
		`"unknown":{"storage":"1e1.5"}`:                "",
		withStorage(`"1e1.5"`):                         size,
		withStorage(`"1e-999999999"`):                  size,
		withStorage(`"1e999999999"`):                   size,
		withStorage(`"1e99999999999999999999"`):        size,
		`"liveness":{"httpGet":{"port":99999999999}}`:  "spec.liveness.httpGet.port is of the wrong type, or out of range",
		`"env":[{"name":"PIN","value":1234}]`:          "spec.env[0].value is of the wrong type",
		`"pools":{}`:                                   "spec.pools is of the wrong type",
		`"kes":"yes"`:                                  "spec.kes is not an object",

		`"pools":[{"volumeClaimTemplate":{"metadata":{"creationTimestamp":"2020-01-01t00:00:00z"}}}]`: "spec.pools[0].volumeClaimTemplate.metadata.creationTimestamp",
	} {
		var list v2.TenantList
		read(t, &list, `{"metadata":{"name":"a"},"spec":{"image":"kept",`+member+`},"status":{"revision":1}}`, `{"spec":{"image":"other"}}`)
		got, other := list.Items[0], list.Items[1]
		if !strings.HasPrefix(got.Undecodable, want) || (want == "") != (got.Undecodable == "") {
			t.Errorf("%s: got %q, want %q", member, got.Undecodable, want)
		}
		if got.Name != "a" || got.Spec.Image != "kept" || got.Status.Revision != 1 || other.Spec.Image != "other" || other.Undecodable != "" {
			t.Errorf("%s: the rest is lost: %+v", member, list.Items)
		}
	}
}

// The schema's date-time takes small letters, and Go does not.
const badStatus = `"status":{"currentState":"kept","conditions":[{"type":"Ready","lastTransitionTime":"2020-01-01t00:00:00z"}]}`

func TestAFaultInTheStatusStopsNothing(t *testing.T) {
	var tenants v2.TenantList
	read(t, &tenants, `{"spec":{"image":"kept"},`+badStatus+`}`)
	if got := tenants.Items[0]; got.Undecodable != "" || got.Spec.Image != "kept" || got.Status.CurrentState != "kept" || got.Status.Conditions != nil {
		t.Errorf("got %+v", got)
	}
}

func TestOneBindingHidesNoOther(t *testing.T) {
	var list v1beta1.PolicyBindingList
	read(t, &list, `{"spec":{"policies":["readonly"]},`+badStatus+`}`, `{"spec":{"policies":["readwrite"],"tenant":7}}`)
	if got := fmt.Sprint(list.Items[0].Spec.Policies, list.Items[1].Spec.Policies); got != "[readonly] []" {
		t.Error("they grant", got)
	}
}

var update = flag.Bool("update", false, "put QuantityPattern into the CRD, which controller-gen has no marker for")

func TestTheCRDAdmitsOnlyQuantitiesThatDecode(t *testing.T) {
	const path = "../../../charts/lockstep/files/minio.min.io_tenants.yaml"
	crd, err := os.ReadFile(path)
	anyPattern := regexp.MustCompile(`pattern: .*KMGTPE.*`)
	if !anyPattern.Match(crd) {
		t.Fatal("there is no quantity:", err)
	}
	want := anyPattern.ReplaceAllLiteral(crd, []byte("pattern: "+decode.QuantityPattern))
	if *update {
		crd, err = want, os.WriteFile(path, want, 0o644)
	}
	if err != nil || !bytes.Equal(crd, want) {
		t.Error("run make generate", err)
	}
}

func FuzzQuantityPattern(f *testing.F) {
	for _, seed := range []string{"1Gi", "+.5e-999", "1.E", "9e999"} {
		f.Add(seed)
	}
	pattern := regexp.MustCompile(decode.QuantityPattern)
	f.Fuzz(func(t *testing.T, text string) {
		if !pattern.MatchString(text) {
			return
		}
		if _, err := resource.ParseQuantity(text); err != nil {
			t.Error(err)
		}
	})
}

func FuzzAnySpecDecodes(f *testing.F) {
	f.Add(`{` + withStorage(`"1e1.5"`) + `}`)
	f.Add(`{"liveness":{"tcpSocket":{"port":"a"}},"prometheusOperator":{},"kes":{"labels":{"a":null}}}`)
	f.Fuzz(func(t *testing.T, spec string) {
		if !json.Valid([]byte(spec)) {
			return
		}
		if err := new(v2.Tenant).UnmarshalJSON([]byte(`{"spec":` + spec + `,"status":` + spec + `}`)); err != nil {
			t.Error(err)
		}
	})
}
