package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// monitoringInterval reads minio/operator's setting, in whole minutes. Unset is zero.
func monitoringInterval(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, nil
	}
	minutes, err := strconv.ParseUint(text, 10, 16)
	if err != nil || minutes == 0 {
		return 0, fmt.Errorf("MONITORING_INTERVAL is %q, but must be a number of minutes from 1 to 65535", text)
	}
	return time.Duration(minutes) * time.Minute, nil
}

// noteIgnoredSettings logs those of minio/operator's settings that mean nothing here.
func noteIgnoredSettings() {
	const anyPrometheus = "any Prometheus may select a tenant's ScrapeConfigs"
	for name, why := range map[string]string{
		"OPERATOR_SIDECAR_IMAGE":              "it names minio/operator's program; the agent's image is LOCKSTEP_IMAGE",
		"PROMETHEUS_NAMESPACE":                anyPrometheus,
		"PROMETHEUS_NAME":                     anyPrometheus,
		"MINIO_OPERATOR_CERTIFICATES_VERSION": "Kubernetes has only v1",
	} {
		if os.Getenv(name) != "" {
			log.Log.Info("A setting is ignored", "name", name, "why", why)
		}
	}
}
