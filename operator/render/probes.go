package render

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
)

// A pod turns ready within a second, but a busy node alone does not make it
// unready, and the container is restarted only after a minute of silence.
var (
	defaultReadiness = corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 3}
	defaultLiveness  = corev1.Probe{PeriodSeconds: 10, TimeoutSeconds: 5, FailureThreshold: 6}
)

// launcherProbe asks the launcher, with the timing of the given probe.
func launcherProbe(path string, timing *corev1.Probe) *corev1.Probe {
	if timing == nil {
		return nil
	}
	probe := *timing
	probe.ProbeHandler = corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(names.ProbePort)}}
	return &probe
}

// userProbe is the part of a user's probe that the launcher runs. It is nil
// for a probe that only gives a timing.
func userProbe(t *v2.Tenant, probe *corev1.Probe) *names.Probe {
	switch {
	case probe == nil:
		return nil
	case probe.Exec != nil:
		return &names.Probe{Command: probe.Exec.Command}
	case probe.TCPSocket != nil:
		return &names.Probe{Port: probePort(t, probe.TCPSocket.Port)}
	case probe.HTTPGet != nil:
		get := &names.Probe{Port: probePort(t, probe.HTTPGet.Port), Path: cmp.Or(probe.HTTPGet.Path, "/")}
		for _, h := range probe.HTTPGet.HTTPHeaders {
			get.Headers = append(get.Headers, names.Header(h))
		}
		return get
	}
	return nil
}

// probePort is 0 for a name that the container does not have.
func probePort(t *v2.Tenant, port intstr.IntOrString) int {
	switch port.StrVal {
	case minioPortName:
		return names.MinIOPort
	case consolePortName:
		return int(consolePort(t.TLS()))
	case "sftp-port":
		return v2.SFTPPort
	}
	return port.IntValue()
}

func consolePort(tls bool) int32 {
	if tls {
		return v2.ConsoleTLSPort
	}
	return v2.ConsolePort
}
