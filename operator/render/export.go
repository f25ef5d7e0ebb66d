package render

import (
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lockstep.local/lockstep/internal/names"
)

// ExporterPrefix starts the name of each Exporter.
const ExporterPrefix = "lockstep-export-"

// Exporter returns a container that copies the MinIO server of source into a
// pod, where it goes by the name image. Another attempt gives another container.
func Exporter(pod corev1.PodSpec, image, source, attempt string) corev1.Container {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", image, source, attempt))
	c := corev1.Container{
		Name:         fmt.Sprintf("%s%x", ExporterPrefix, id[:5]),
		Image:        source,
		Command:      []string{names.InstalledLauncher, "export", literal(image)},
		VolumeMounts: []corev1.VolumeMount{{Name: stateVolume, MountPath: names.StateDir}},
	}
	for _, minio := range pod.Containers {
		if minio.Name == names.MinIOContainer {
			c.ImagePullPolicy, c.SecurityContext = minio.ImagePullPolicy, minio.SecurityContext
		}
	}
	return c
}

// AddExporter gives every new pod the server of image too. It is outside the
// template's hash, so it outdates no pod.
func AddExporter(pod *corev1.PodSpec, image string) {
	c := Exporter(*pod, image, image, "")
	// An init container within MinIO's own resources adds nothing to the pod's.
	c.Resources = pod.Containers[0].Resources
	afterInstall := slices.IndexFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == names.InstallContainer }) + 1
	pod.InitContainers = slices.Insert(pod.InitContainers, afterInstall, c)
}
