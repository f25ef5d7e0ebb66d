package minio

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"lockstep.local/lockstep/protocol"
)

func withEnv(lines ...string) (c protocol.Content) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		c.Env = append(c.Env, protocol.Var{Name: name, Value: value})
	}
	return c
}

func TestOutsideServices(t *testing.T) {
	for want, env := range map[string][]string{
		"[{MINIO_AUDIT_WEBHOOK_ENDPOINT_A [audit:443] false}]":        {"MINIO_AUDIT_WEBHOOK_ENABLE_A=on", "MINIO_AUDIT_WEBHOOK_ENDPOINT_A=https://u:p@audit/x", "MINIO_AUDIT_WEBHOOK_ENDPOINT=http://off"},
		"[{MINIO_NOTIFY_KAFKA_BROKERS [a:9092 [::1]:9093] false}]":    {"MINIO_NOTIFY_KAFKA_ENABLE=true", "MINIO_NOTIFY_KAFKA_BROKERS=a:9092, [::1]:9093"},
		"[{MINIO_NOTIFY_MYSQL_DSN_STRING [db:3306] false}]":           {"MINIO_NOTIFY_MYSQL_ENABLE=on", "MINIO_NOTIFY_MYSQL_DSN_STRING=u:p@tcp(db:3306)/events"},
		"[{MINIO_NOTIFY_POSTGRES_CONNECTION_STRING [db:6432] false}]": {"MINIO_NOTIFY_POSTGRES_ENABLE=on", "MINIO_NOTIFY_POSTGRES_CONNECTION_STRING=user=u host=db port=6432"},
		"[{MINIO_NOTIFY_POSTGRES_CONNECTION_STRING [db:5432] false}]": {"MINIO_NOTIFY_POSTGRES_ENABLE=on", "MINIO_NOTIFY_POSTGRES_CONNECTION_STRING=postgres://u@db/events"},
		"[{MINIO_ETCD_ENDPOINTS [a:2379 b:2379] true}]":               {"MINIO_ETCD_ENDPOINTS=http://a:2379,http://b:2379"},
		"[]": {
			"HTTPS_PROXY=http://proxy:3128", "MINIO_POLICY_PLUGIN_URL=https://opa", "MINIO_KMS_SERVER=env://user:pass@host/key",
			"MINIO_NOTIFY_MYSQL_ENABLE=on", "MINIO_NOTIFY_MYSQL_DSN_STRING=u@unix(/run/mysql)/events", "MINIO_NOTIFY_REDIS_ENABLE=off", "MINIO_NOTIFY_REDIS_ADDRESS=redis:6379",
		},
	} {
		if got := fmt.Sprint(OutsideServices(withEnv(env...))); got != want {
			t.Errorf("%v: got %s, want %s", env, got, want)
		}
	}
	if got := OutsideServices(withEnv("MINIO_KMS_KES_ENDPOINT=https://kes-{0...2}:7373")); got != nil {
		t.Errorf("a range of hosts gives %v", got)
	}
}

func FuzzAddressesIn(f *testing.F) {
	f.Add("_POSTGRES_", "host=db port=1")
	f.Add("_MYSQL_", "u@tcp(db:1)/x")
	f.Add("_KAFKA_", "a:1,https://b")
	f.Fuzz(func(t *testing.T, name, value string) {
		for _, address := range addressesIn(name, value) {
			if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || port == "") {
				t.Errorf("%q gives %q", value, address)
			}
		}
	})
}
