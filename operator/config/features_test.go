package config

import (
	"slices"
	"strings"
	"testing"

	v2 "lockstep.local/lockstep/operator/api/v2"
)

func TestBucketDNSAndDomains(t *testing.T) {
	both := withDomains("", "https://s3.example.com:8443")
	both.Features.BucketDNS = true
	old := &v2.S3Features{BucketDNS: true}
	for want, spec := range map[string]v2.TenantSpec{
		"old.svc.cluster.local":                {S3: old},
		"old.svc.cluster.local,s3.example.com": both,
		// MinIO would take every request to this Service for one to the bucket "s3".
		"": {S3: old, Services: &v2.Services{MinIO: &v2.Service{Name: "s3"}}},
	} {
		content, err := build(t, spec, credentials, Inputs{})
		if err != nil || content.Getenv("MINIO_DOMAIN") != want || content.Getenv("MINIO_DNS_WEBHOOK_ENDPOINT") != "" {
			t.Errorf("got %q, %v, want %q", content.Getenv("MINIO_DOMAIN"), err, want)
		}
	}
	both.Features.Domains.MinIO = []string{"svc.cluster.local"}
	if _, err := build(t, both, credentials, Inputs{}); err == nil || !strings.Contains(err.Error(), "overlap") {
		t.Errorf("got %v", err)
	}
}

func TestEachSwitchGivesItsFlag(t *testing.T) {
	specs := map[string]v2.TenantSpec{
		"--json":      {Logging: &v2.Logging{JSON: true}},
		"--anonymous": {Logging: &v2.Logging{Anonymous: true}},
		"--quiet":     {Logging: &v2.Logging{Quiet: true}},
		"--sftp":      {Features: &v2.Features{EnableSFTP: new(true)}},
	}
	for own, spec := range specs {
		content, err := build(t, spec, credentials, Inputs{TLS: true})
		for flag := range specs {
			if err != nil || slices.Contains(content.Flags, flag) != (flag == own) {
				t.Errorf("for %s: %v, %v", own, content.Flags, err)
			}
		}
	}
}

func TestCrunGetsAHome(t *testing.T) {
	for class, want := range map[string]string{"crun": "/", "runc": ""} {
		content, err := build(t, v2.TenantSpec{Pools: []v2.Pool{{}, {RuntimeClassName: &class}}}, credentials, Inputs{})
		if err != nil || content.Getenv("HOME") != want {
			t.Errorf("%s: HOME is %q, %v", class, content.Getenv("HOME"), err)
		}
	}
}
