package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"k8s.io/client-go/util/jsonpath"
)

// Each field of the manifest "full" is followed to its place in the StatefulSet.
func TestEveryPodFieldHasItsEffect(t *testing.T) {
	const (
		pod   = ".spec.template.spec"
		minio = pod + ".containers[0]"
		agent = pod + `.initContainers[?(@.name=="agent")]`
	)
	encoded, err := json.Marshal(firstSet(load(t, "full", `spec: {additionalVolumeMounts: [{name: extra, mountPath: /extra}, {name: extra, mountPath: /again}]}`)))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ field, path, want string }{
		{"scheduler.name", pod + ".schedulerName", "custom"},
		{"imagePullPolicy", minio + ".imagePullPolicy", "Always"},
		{"imagePullSecret", pod + ".imagePullSecrets[*].name", "pull"},
		{"mountPath", minio + ".volumeMounts[*].mountPath", "/data/0 /data/1"},
		{"subPath", minio + ".env[0].value", `"/sub"`},
		{"serviceAccountName", pod + ".serviceAccountName", "own"},
		{"priorityClassName", pod + ".priorityClassName", "high"},
		{"liveness", minio + ".env[0].value", "/minio/health/live"},
		{"liveness", minio + ".livenessProbe.periodSeconds", "20"},
		{"startup", minio + ".env[0].value", `["true"]`},
		{"startup", minio + ".startupProbe.failureThreshold", "30"},
		{"lifecycle", minio + ".lifecycle.preStop.sleep.seconds", "1"},
		{"initContainers", pod + ".initContainers[*].name", "lockstep-install prepare agent"},
		{"sideCars.containers", pod + ".containers[*].name", "minio shipper"},
		{"sideCars.volumes, additionalVolumes", pod + ".volumes[*].name", "scratch extra"},
		{"sideCars.volumeClaimTemplates", ".spec.volumeClaimTemplates[*].metadata.name", "data0 data1 spool"},
		{"sideCars.resources", agent + ".resources.requests.cpu", "10m"},
		{"additionalVolumeMounts", minio + ".volumeMounts[*].mountPath", "/extra /again"},
		{"additionalVolumeMounts", pod + ".containers[1].volumeMounts[*].mountPath", "/spool /extra /again"},
		{"additionalVolumeMounts", pod + ".initContainers[1].volumeMounts[*].mountPath", "/extra /again"},
		{"poolsMetadata.labels", ".spec.template.metadata.labels.shared", "yes"},
		{"poolsMetadata.annotations", ".metadata.annotations.shared", "yes"},
		{"pool name", ".metadata.name", "t-p"},
		{"servers", ".spec.replicas", "2"},
		{"volumeClaimTemplate", ".spec.volumeClaimTemplates[1].metadata.labels.a", "b"},
		{"volumeClaimTemplate", ".spec.volumeClaimTemplates[1].metadata.annotations.c", "d"},
		{"resources", minio + ".resources.limits.memory", "2Gi"},
		{"nodeSelector", pod + ".nodeSelector.disk", "ssd"},
		{"affinity", pod + ".affinity..topologyKey", "kubernetes.io/hostname"},
		{"tolerations", pod + ".tolerations[*].operator", "Exists"},
		{"topologySpreadConstraints", pod + ".topologySpreadConstraints[*].topologyKey", "zone"},
		{"securityContext", pod + ".securityContext.fsGroup", "8"},
		{"securityContext", agent + ".securityContext.runAsUser", "7"},
		{"runtimeClassName", pod + ".runtimeClassName", "crun"},
		{"terminationGracePeriodSeconds", pod + ".terminationGracePeriodSeconds", "60"},
		{"pool labels", ".metadata.labels.own", "yes"},
		{"pool annotations", ".spec.template.metadata.annotations.own", "yes"},
	} {
		var tree any
		var got bytes.Buffer
		query := jsonpath.New(c.field)
		err := errors.Join(json.Unmarshal(encoded, &tree), query.Parse("{"+c.path+"}"))
		if err == nil {
			err = query.Execute(&got, tree)
		}
		if err != nil || !strings.Contains(got.String(), c.want) {
			t.Errorf("%s: %s is %q (%v), want %q in it", c.field, c.path, got.String(), err, c.want)
		}
	}
}

func TestFieldsOfKESAreIdleOnlyWithoutIt(t *testing.T) {
	const fields = `externalClientCertSecret: {name: c}, serviceMetadata: {kesServiceLabels: {a: b}, kesServiceAnnotations: {a: b}}`
	for overlay, want := range map[string]int{`spec: {` + fields + `}`: 3, `spec: {kes: {kesSecret: {name: k}}, ` + fields + `}`: 0} {
		if got := NotInEffect(load(t, "minimal", overlay)); len(got) != want {
			t.Errorf("%s: %v", overlay, got)
		}
	}
}
