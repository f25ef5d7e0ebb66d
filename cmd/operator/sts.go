package main

import (
	"cmp"
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"lockstep.local/lockstep/operator"
	"lockstep.local/lockstep/operator/sts"
)

func setupSTS(mgr manager.Manager, options operator.Options) error {
	namespace := os.Getenv("LOCKSTEP_NAMESPACE")
	if !isOn("OPERATOR_STS_ENABLED") || namespace == "" {
		return nil
	}
	maxDuration, err := sts.ParseMaxDuration(cmp.Or(os.Getenv("LOCKSTEP_STS_MAX_DURATION"), "1h"))
	if err != nil {
		return fmt.Errorf("LOCKSTEP_STS_MAX_DURATION, the chart's sts.maxDuration: %w", err)
	}
	return sts.Setup(mgr, sts.Options{
		Address: ":4223", Namespace: namespace, Service: cmp.Or(os.Getenv("LOCKSTEP_STS_SERVICE"), "sts"), ExtraHosts: listFromEnv("LOCKSTEP_STS_EXTRA_HOSTS"),
		AutoTLS: isOn("OPERATOR_STS_AUTO_TLS_ENABLED"), KeyPassword: os.Getenv("OPERATOR_CERT_PASSWD"), MaxDuration: maxDuration,
		Signer: options.Signer, ClusterDomain: options.ClusterDomain, Watched: listFromEnv("WATCHED_NAMESPACE"),
	})
}

// isOn reads a switch as minio/operator did: on unless set to anything else.
func isOn(name string) bool {
	value, set := os.LookupEnv(name)
	return !set || value == "on"
}
