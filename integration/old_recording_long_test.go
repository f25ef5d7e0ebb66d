//go:build integration && long

package integration

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// readOldTenant returns the objects that minio/operator v7 really made, moved to a namespace of the test's.
func readOldTenant(t testing.TB, name string) *oldTenant {
	t.Helper()
	objects, errObjects := os.ReadFile("../../shared/adoption/" + name + ".yaml")
	file, errFile := os.ReadFile("../../shared/adoption/" + name + ".config.env")
	if errors.Join(errObjects, errFile) != nil {
		t.Skip("minio/operator's objects are not in ../shared/adoption, beside the checkout")
	}
	o := &oldTenant{Tenant: lab.NewTenant(t), services: map[string]*corev1.Service{}}
	o.Name, o.User, o.Password = "s3", "minio", "minio12345"
	o.file = strings.ReplaceAll(string(file), ".old.svc.", "."+o.Namespace+".svc.")

	var list corev1.List
	listed, _, _ := strings.Cut(string(objects), "\n---\n")
	lab.Must(t, yaml.Unmarshal([]byte(listed), &list))
	for _, item := range list.Items {
		decoded, _, err := serializer.NewCodecFactory(lab.Client.Scheme()).UniversalDeserializer().Decode(item.Raw, nil, nil)
		lab.Must(t, err)
		object, _ := decoded.(client.Object)
		object.SetNamespace(o.Namespace)
		object.SetUID("")
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
		switch object := object.(type) {
		case *v2.Tenant:
			o.Object = object
		case *appsv1.StatefulSet:
			standInForSidecar(&object.Spec.Template.Spec)
			o.sets = append(o.sets, object)
		case *corev1.Service:
			if object.Spec.ClusterIPs, object.Spec.Ports[0].NodePort = nil, 0; object.Spec.ClusterIP != corev1.ClusterIPNone {
				object.Spec.ClusterIP = ""
			}
			o.services[object.Name] = object
		case *rbacv1.Role:
			o.role = object
		case *rbacv1.RoleBinding:
			object.Subjects[0].Namespace = o.Namespace
			o.others = append(o.others, object)
		case *corev1.ServiceAccount:
			if object.Name != "default" {
				o.others = append(o.others, object)
			}
		}
	}
	return o
}

// shrink keeps the first pool, with that many servers.
func (o *oldTenant) shrink(servers int32) *oldTenant {
	o.sets, o.Object.Spec.Pools, o.Object.Status.Pools = o.sets[:1], o.Object.Spec.Pools[:1], o.Object.Status.Pools[:1]
	o.sets[0].Spec.Replicas, o.Object.Spec.Pools[0].Servers = &servers, servers
	arguments := fmt.Sprintf(`MINIO_ARGS="${1}{0...%d}${2}${3}"`, servers-1)
	if servers == 1 {
		arguments = `MINIO_ARGS="${3}"`
	}
	o.file = regexp.MustCompile(`MINIO_ARGS="([^{]+)\{0\.\.\.\d\}([^/]+)([^ "]+).*"`).ReplaceAllString(o.file, arguments)
	return o
}

// hurry spares a test the 30 s for which old servers dial a replaced pod's former address.
func (o *oldTenant) hurry() *oldTenant {
	for _, set := range o.sets {
		server := &set.Spec.Template.Spec.Containers[0]
		server.Args = append(server.Args, "--dns-cache-ttl=2s")
	}
	return o
}
