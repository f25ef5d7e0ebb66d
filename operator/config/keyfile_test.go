package config

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"lockstep.local/lockstep/operator/guard"
	"lockstep.local/lockstep/protocol"
)

func TestTheKeyFileIsFoundThroughTheMounts(t *testing.T) {
	api := fake.NewClientBuilder().WithObjects(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "keys"}, Data: map[string][]byte{"a": []byte("first"), "b": []byte("second"), presetKeyFile: []byte("third")},
	}).Build()
	renamed := []corev1.KeyToPath{{Key: "b", Path: "dir/a"}}
	projection := func(name string) corev1.VolumeProjection {
		return corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Items: renamed}}
	}
	volumes := []corev1.Volume{
		{Name: "whole", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}},
		{Name: "projected", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{projection("keys"), projection("absent")}}}},
		{Name: "csi", VolumeSource: corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "d"}}},
	}
	at := func(volume, path string) corev1.VolumeMount { return corev1.VolumeMount{Name: volume, MountPath: path} }
	for _, c := range []struct {
		name, file string
		mounts     []corev1.VolumeMount
		want       guard.KeyFile
	}{
		{"a Secret", "/k/a", []corev1.VolumeMount{at("whole", "/k/")}, guard.KeyFile{Content: "first"}},
		{"a key that it lacks", "/k/c", []corev1.VolumeMount{at("whole", "/k")}, guard.KeyFile{}},
		{"a subPath", "/key", []corev1.VolumeMount{{Name: "whole", MountPath: "/key", SubPath: "b"}}, guard.KeyFile{Content: "second"}},
		{"the inner of two mounts", "/k/p/dir/a", []corev1.VolumeMount{at("projected", "/k/p"), at("whole", "/k")}, guard.KeyFile{Content: "second"}},
		{"a driver's volume", "/k/a", []corev1.VolumeMount{at("csi", "/k")}, guard.KeyFile{Origin: `{"csi":{"driver":"d"}}a`}},
		{"no mount", "/keys/a", []corev1.VolumeMount{at("whole", "/k")}, guard.KeyFile{Origin: "/keys/a"}},
		{"the images' preset", "", []corev1.VolumeMount{at("whole", "/run/secrets")}, guard.KeyFile{Content: "third"}},
		{"the preset without a file", presetKeyFile, []corev1.VolumeMount{at("csi", "/run/secrets")}, guard.KeyFile{}},
	} {
		got, err := NewKeyFiles(api, "ns").Read(t.Context(), protocol.Content{Env: []protocol.Var{{Name: envKeyFile, Value: c.file}}}, Mounts{volumes, c.mounts})
		if err != nil || got != c.want {
			t.Errorf("%s: got %+v and %v, want %+v", c.name, got, err, c.want)
		}
	}
}
