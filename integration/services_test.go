//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// declare edits the spec and waits until the operator calls it in effect.
func declare(tn *lab.Tenant, edit func(*v2.TenantSpec)) {
	tn.T.Helper()
	tn.Edit(func(tenant *v2.Tenant) { edit(&tenant.Spec) })
	tn.WaitReady()
}

// declareTwice also makes the operator apply both Services once more: an option
// left over from another type passes the switch and fails only then.
func declareTwice(tn *lab.Tenant, edit func(*v2.TenantSpec)) {
	tn.T.Helper()
	declare(tn, edit)
	again := map[string]string{"again": strconv.FormatInt(tn.Get().Generation, 10)}
	declare(tn, func(spec *v2.TenantSpec) {
		spec.ServiceMetadata = &v2.ServiceMetadata{MinIOServiceLabels: again, ConsoleServiceLabels: again}
	})
	lab.Must(tn.T, lab.Equal("the label of the second apply", liveService(tn, tn.Get().MinIOServiceName()).Labels["again"], again["again"]))
}

func liveService(tn *lab.Tenant, name string) *corev1.Service {
	tn.T.Helper()
	svc := &corev1.Service{}
	tn.Read(name, svc)
	return svc
}

func switchExposureBothWays(tn *lab.Tenant, s3Port, consolePort int32) {
	s3, console := tn.Get().MinIOServiceName(), tn.Get().ConsoleServiceName()
	address := liveService(tn, s3).Spec.ClusterIP
	kind := map[bool]corev1.ServiceType{true: corev1.ServiceTypeLoadBalancer, false: corev1.ServiceTypeClusterIP}
	for _, want := range []v2.ExposeServices{{MinIO: true}, {Console: true}, {}} {
		declareTwice(tn, func(spec *v2.TenantSpec) { spec.ExposeServices = &want })
		a, b := liveService(tn, s3).Spec, liveService(tn, console).Spec
		lab.Must(tn.T, errors.Join(
			lab.Equal(s3, a.Type, kind[want.MinIO]), lab.Equal(console, b.Type, kind[want.Console]),
			lab.Equal("S3 port", a.Ports[0].Port, s3Port), lab.Equal("console port", b.Ports[0].Port, consolePort),
			lab.Equal("cluster IP", a.ClusterIP, address),
		))
	}
	waitServiceAnswers(tn)
}

func waitServiceAnswers(tn *lab.Tenant) {
	tn.T.Helper()
	lab.Eventually(tn.T, "the Service answers", func() error {
		status, _, err := tn.Fetch(lab.Service, "/minio/health/cluster")
		return errors.Join(err, lab.Equal("status", status, http.StatusOK))
	})
}

func TestServices(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 1, 1)).Start()
	before := tn.Snapshot()

	t.Run("a hand-set type stays while the spec names none", func(t *testing.T) {
		tn := tn.In(t)
		tn.Kubectl("patch", "service", "minio", "-p", `{"spec":{"type":"NodePort"}}`)
		declareTwice(tn, func(*v2.TenantSpec) {})
		lab.Must(t, lab.Equal("type", liveService(tn, "minio").Spec.Type, corev1.ServiceTypeNodePort))
	})

	t.Run("exposure switches both ways", func(t *testing.T) { switchExposureBothWays(tn.In(t), 80, 9090) })

	t.Run("another's source ranges do not block the way back", func(t *testing.T) {
		tn := tn.In(t)
		declare(tn, func(spec *v2.TenantSpec) { spec.ExposeServices = &v2.ExposeServices{MinIO: true, Console: true} })
		tn.Kubectl("patch", "service", "minio", "-p", `{"spec":{"loadBalancerSourceRanges":["192.0.2.0/24"],"externalTrafficPolicy":"Local"}}`)
		tn.Kubectl("annotate", "service", "store-console", corev1.AnnotationLoadBalancerSourceRangesKey+"=192.0.2.0/24")
		declareTwice(tn, func(*v2.TenantSpec) {})
		lab.Must(t, lab.Equal("ranges while exposed", len(liveService(tn, "minio").Spec.LoadBalancerSourceRanges), 1))
		declareTwice(tn, func(spec *v2.TenantSpec) { spec.ExposeServices = nil })
		for _, name := range []string{"minio", "store-console"} {
			lab.Must(t, lab.Equal(name, liveService(tn, name).Spec.Type, corev1.ServiceTypeClusterIP))
		}
	})

	t.Run("options persist and follow the type", func(t *testing.T) {
		tn := tn.In(t)
		// Kubernetes hands out the lowest node ports last.
		const nodePort = 30017
		declareTwice(tn, func(spec *v2.TenantSpec) {
			spec.ExposeServices = &v2.ExposeServices{MinIO: true}
			spec.Services = &v2.Services{IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack), MinIO: &v2.Service{
				NodePort: nodePort, ExternalTrafficPolicy: "Local", InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyLocal),
				LoadBalancerIP: "192.0.2.7", LoadBalancerSourceRanges: []string{"192.0.2.0/24"}, LoadBalancerClass: new("example.com/lb"),
			}}
		})
		spec := liveService(tn, "minio").Spec
		lab.Must(t, lab.Equal("options",
			fmt.Sprintln(spec.Type, spec.Ports[0].NodePort, spec.ExternalTrafficPolicy, *spec.InternalTrafficPolicy,
				spec.LoadBalancerIP, spec.LoadBalancerSourceRanges, *spec.LoadBalancerClass, *liveService(tn, "store-hl").Spec.IPFamilyPolicy),
			"LoadBalancer 30017 Local Local 192.0.2.7 [192.0.2.0/24] example.com/lb PreferDualStack\n"))

		declareTwice(tn, func(spec *v2.TenantSpec) { spec.Services.MinIO.Type = corev1.ServiceTypeNodePort })
		node := net.JoinHostPort(tn.Pod("store-a-0").Status.HostIP, strconv.Itoa(nodePort))
		lab.Eventually(t, "the node port answers", func() error {
			status, _, err := lab.Fetch("http://"+node+"/minio/health/cluster", nil)
			return errors.Join(err, lab.Equal("status", status, http.StatusOK))
		})

		declareTwice(tn, func(spec *v2.TenantSpec) { spec.Services.MinIO.Type = corev1.ServiceTypeClusterIP })
		lab.Must(t, lab.Equal("node port", liveService(tn, "minio").Spec.Ports[0].NodePort, 0))
	})

	t.Run("an impossible option stalls, and a rename can fix address and family", func(t *testing.T) {
		tn := tn.In(t)
		// Kubernetes hands out the lowest addresses last.
		var api corev1.Service
		lab.Must(t, lab.Client.Get(context.Background(), client.ObjectKey{Namespace: "default", Name: "kubernetes"}, &api))
		fixed := api.Spec.ClusterIP + "7"
		tn.Edit(func(tenant *v2.Tenant) {
			tenant.Spec.Services = &v2.Services{IPFamilies: api.Spec.IPFamilies, Console: &v2.Service{ClusterIP: fixed}}
		})
		tn.WaitCondition(v2.ConditionStalled, "store-console", "may not change")
		declare(tn, func(spec *v2.TenantSpec) { spec.Services.Console.Name = "ui" })
		lab.Must(t, lab.Equal("address", liveService(tn, "ui").Spec.ClusterIP, fixed))
		lab.Must(t, lab.Equal("the old Service", tn.Kubectl("get", "service", "store-console", "--ignore-not-found"), ""))
	})

	t.Run("serviceMetadata keys come, change and go, and those of others stay", func(t *testing.T) {
		tn := tn.In(t)
		tn.Kubectl("annotate", "service", "minio", "metallb.io/ip-allocated-from-pool=first")
		tn.Kubectl("label", "service", "minio", "mirror.linkerd.io/exported=true")
		for _, keys := range []map[string]string{{"k": "one"}, {"k": "two"}, nil} {
			declare(tn, func(spec *v2.TenantSpec) {
				spec.ServiceMetadata = &v2.ServiceMetadata{
					MinIOServiceLabels: keys, MinIOServiceAnnotations: keys, ConsoleServiceLabels: keys, ConsoleServiceAnnotations: keys,
				}
			})
			for _, name := range []string{"minio", tn.Get().ConsoleServiceName()} {
				svc := liveService(tn, name)
				lab.Must(t, errors.Join(lab.Equal("label", svc.Labels["k"], keys["k"]), lab.Equal("annotation", svc.Annotations["k"], keys["k"])))
			}
		}
		svc := liveService(tn, "minio")
		lab.Must(t, lab.Equal("others' keys", svc.Annotations["metallb.io/ip-allocated-from-pool"]+" "+svc.Labels["mirror.linkerd.io/exported"], "first true"))
		tn.Annotate("example.com/poke", "1")
		lab.Consistently(t, 2*time.Second, "the Service is left alone", func() error {
			return lab.Equal("version", liveService(tn, "minio").ResourceVersion, svc.ResourceVersion)
		})
	})

	t.Run("a second tenant, with TLS, takes another name and never the first one's Service", func(t *testing.T) {
		tn := tn.In(t)
		first := liveService(tn, "minio")
		second := tn.Neighbour("second", lab.Pool("a", 1, 1))
		second.Object.Spec.RequestAutoCert = nil
		second.Create().WaitCondition(v2.ConditionStalled, "Tenant store", "spec.services.minio.name")
		declare(second, func(spec *v2.TenantSpec) { spec.Services = &v2.Services{MinIO: &v2.Service{Name: "second"}} })
		secondBefore := second.Snapshot()
		switchExposureBothWays(second, 443, 9443)
		lab.Must(t, secondBefore.Restarted(0))
		lab.Must(t, lab.Equal("the first Service's version", liveService(tn, "minio").ResourceVersion, first.ResourceVersion))
		waitServiceAnswers(tn)
	})

	lab.Must(t, before.Restarted(0))
}
