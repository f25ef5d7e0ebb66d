//go:build integration

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

// StorageClass is the default class, whose claims get a folder in memory.
const StorageClass = "lab"

// Unbindable returns the pool with claims that stay pending until BindClaims.
func Unbindable(pool v2.Pool) v2.Pool {
	pool.VolumeClaimTemplate.Spec.StorageClassName = new("unbindable")
	return pool
}

func createStorageClass(ctx context.Context) error {
	return client.IgnoreAlreadyExists(Client.Create(ctx, &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: StorageClass, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner:       "lab.local/folder",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}))
}

func provisionVolumes() {
	// A new watch starts with every claim, so nothing is missed while the API server is down.
	for ; ; time.Sleep(time.Second) {
		// Any starting point will do. Asked for the latest, the API server ends the watch if it cannot prove its cache fresh.
		claims, err := Client.Watch(context.Background(), &corev1.PersistentVolumeClaimList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		if err != nil {
			continue
		}
		for event := range claims.ResultChan() {
			claim, ok := event.Object.(*corev1.PersistentVolumeClaim)
			if !ok || event.Type == watch.Deleted || !strings.HasPrefix(ptr.Deref(claim.Spec.StorageClassName, ""), StorageClass) {
				continue
			}
			if err := provision(claim); err != nil {
				fmt.Fprintf(os.Stderr, "providing a volume for %s: %v\n", claim.Name, err)
				break
			}
		}
		claims.Stop()
	}
}

var provisioning sync.Mutex

// provision gives a claim the folder that VolumeDir prepared, or else an empty one.
func provision(claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" {
		return nil
	}
	provisioning.Lock()
	defer provisioning.Unlock()
	name := "pvc-" + string(claim.UID)
	dir := labPath("ram", "volumes", name)
	if _, err := os.Stat(dir); err != nil {
		prepared, err := prepare(claim.Namespace, claim.Name)
		if err = errors.Join(err, os.Rename(prepared, dir)); err != nil {
			return err
		}
	}
	return client.IgnoreAlreadyExists(Client.Create(context.Background(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:       ptr.Deref(claim.Spec.StorageClassName, ""),
			Capacity:               claim.Spec.Resources.Requests,
			AccessModes:            claim.Spec.AccessModes,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}},
		},
	}))
}

func prepare(namespace, claim string) (string, error) {
	dir := labPath("ram", "volumes", namespace+"."+claim)
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, os.ErrExist) {
		return dir, nil
	}
	return dir, errors.Join(err, os.Chmod(dir, 0o777))
}

// VolumeDir returns the folder behind a claim, such as data0-store-a-0. Before
// the claim exists, it returns a folder to fill or protect, which the claim will
// get under another path. MinIO runs as user 1000.
func (tn *Tenant) VolumeDir(claim string) string {
	tn.T.Helper()
	var pvc corev1.PersistentVolumeClaim
	Must(tn.T, client.IgnoreNotFound(Client.Get(context.Background(), tn.Key(claim), &pvc)))
	if pvc.Spec.VolumeName != "" {
		return labPath("ram", "volumes", pvc.Spec.VolumeName)
	}
	dir, err := prepare(tn.Namespace, claim)
	Must(tn.T, err)
	return dir
}

// BindClaims gives a volume to every pending claim of the namespace.
func (tn *Tenant) BindClaims() {
	tn.T.Helper()
	var claims corev1.PersistentVolumeClaimList
	Must(tn.T, Client.List(context.Background(), &claims, client.InNamespace(tn.Namespace)))
	for _, claim := range claims.Items {
		Must(tn.T, provision(&claim))
	}
}
