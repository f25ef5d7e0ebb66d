//go:build integration && long

package integration

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/integration/lab"
	"lockstep.local/lockstep/internal/names"
	"lockstep.local/lockstep/internal/record"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/protocol"
)

func TestLongTheRecordGrantsNoRightAndPicksNoImage(t *testing.T) {
	t.Parallel()
	const planted = "planted"
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2)).Start()
	load, step := tn.NewLoad(), inOrder(t, tn)
	lab.Must(t, load.Fill(t.Context(), 4))
	for name, falsify := range map[string]func(*protocol.Record){
		"a pod": func(rec *protocol.Record) { rec.Former = []string{planted + "-0"} },
		"an image": func(rec *protocol.Record) {
			rec.Proposed = &protocol.Ref{Number: 99, ID: "unknown", Pools: slices.Clone(rec.Committed.Pools), Image: "lab.local/" + planted + ":1"}
		},
	} {
		step(name, func(t *testing.T, tn *lab.Tenant) {
			next, before := tn.Record().Next(), tn.Snapshot()
			falsify(&next)
			patch, err := record.Patch(next)
			lab.Must(t, err)
			stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: tn.Namespace, Name: names.Record(tn.Name)}}
			lab.Must(t, lab.Client.Patch(t.Context(), stored, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(names.FieldManager)))
			lab.Eventually(t, "a new record has verified a generation", func() error {
				if objects := tn.Kubectl("get", "roles,statefulsets,pods", "--output", "json"); strings.Contains(objects, planted) {
					t.Fatal("a Role, StatefulSet or pod has taken a name from the record")
				}
				rec, err := tn.ReadRecord()
				return errors.Join(err, lab.Equal("it is new", rec.UID != next.UID, true), lab.Equal("it is verified", rec.Verified != nil, true))
			})
			tn.WaitReady()
			lab.Must(t, errors.Join(before.Restarted(1), lab.Equal("the owner is told", len(tn.Events("RecordRefused")) > 0, true)))
		})
	}
	tn.WaitAllDrivesSeen()
	load.Finish()
}

func TestLongTheRootPasswordComesFromAFile(t *testing.T) {
	t.Parallel()
	tn := lab.NewTenant(t, lab.Pool("a", 2, 2))
	tn.Object.Spec.AdditionalVolumes = []corev1.Volume{{Name: "creds", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "creds"}}}}
	tn.Object.Spec.AdditionalVolumeMounts = []corev1.VolumeMount{{Name: "creds", MountPath: "/creds"}}
	setPassword := func(password string) {
		tn.Password = password
		tn.SetSecret("creds", map[string]string{"pass": password + "\n"})
	}
	logsIn := func() error {
		_, err := tn.Admin("store-a-1").ServerInfo(t.Context())
		return err
	}
	setPassword(`left"mid\right`)
	rest := "export MINIO_ROOT_USER='" + tn.User + "' # as before\nexport MINIO_CI_CD=on\n"
	tn.SetRawConfig(rest + "export MINIO_ROOT_PASSWORD=$(cat /creds/pass)\n")
	lab.Must(t, lab.Client.Create(t.Context(), tn.Object.DeepCopy()))
	tn.WaitCondition(v2.ConditionStalled, "line 3", "nothing expands")
	lab.Must(t, lab.Equal("servers that have run", len(tn.History()), 0))

	tn.SetRawConfig(rest + "export MINIO_ROOT_PASSWORD_FILE=/creds/pass\n")
	tn.WaitReady()
	lab.Must(t, logsIn())

	// Kubelet has yet to deliver the file, and the servers must not wait for that.
	before := tn.Snapshot()
	tn.Change(func() { setPassword("another-password") })
	lab.Must(t, errors.Join(logsIn(), before.Restarted(1)))
}
