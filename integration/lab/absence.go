//go:build integration

package lab

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
)

// KillPod force-deletes a pod and kills its containers, as the loss of its node
// would. Left to kubelet they would outlive the pod by some seconds.
func (tn *Tenant) KillPod(name string) {
	tn.T.Helper()
	pod := tn.Pod(name)
	containers := slices.Concat(findProcesses(tn.Namespace, name, names.InstalledLauncher), findProcesses(tn.Namespace, name, names.SupervisorBinary))
	if pod.Name != "" {
		Must(tn.T, client.IgnoreNotFound(Client.Delete(context.Background(), pod, client.GracePeriodSeconds(0))))
	}
	for _, p := range containers {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // kubelet may have been quicker
	}
}

// KeepUnscheduled leaves a pod running, but finds no node for its successors
// until admit is called or the test ends. It works once for each pod's name.
func (tn *Tenant) KeepUnscheduled(name string) (admit func()) {
	tn.T.Helper()
	label, pod := "lab.local/"+tn.Namespace+"."+name, tn.Pod(name)
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	var claim corev1.PersistentVolumeClaim
	tn.Read(pod.Spec.Volumes[i].PersistentVolumeClaim.ClaimName, &claim)
	patch := func(object client.Object, name, format string) {
		object.SetName(name)
		Must(tn.T, Client.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, label))))
	}
	patch(&corev1.PersistentVolume{}, claim.Spec.VolumeName,
		`{"spec":{"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":%q,"operator":"Exists"}]}]}}}}`)
	return undo(tn.T, func() { patch(&corev1.Node{}, pod.Spec.NodeName, `{"metadata":{"labels":{%q:""}}}`) })
}

// OfferAddress waits until an address is free, and has the next new pod get it.
func (tn *Tenant) OfferAddress(address string) {
	tn.T.Helper()
	Serial(tn.T)
	Eventually(tn.T, address+" is free", func() error {
		_, err := os.Stat(labPath("ram", "ipam", "lab", address))
		return Equal("free", os.IsNotExist(err), true)
	})
	// The host-local plugin goes on from the address that it gave out last.
	Must(tn.T, os.WriteFile(labPath("ram", "ipam", "lab", "last_reserved_ip.0"), []byte(netip.MustParseAddr(address).Prev().String()), 0o600))
}
