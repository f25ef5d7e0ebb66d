package config

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"lockstep.local/lockstep/internal/names"
	v2 "lockstep.local/lockstep/operator/api/v2"
	"lockstep.local/lockstep/operator/certs"
	"lockstep.local/lockstep/protocol"
)

const envKESEndpoint = "MINIO_KMS_KES_ENDPOINT"

// otherKeyServers are the variables that give MinIO its keys in another way than KES.
var otherKeyServers = []string{"MINIO_KMS_SERVER", "MINIO_KMS_SECRET_KEY", "MINIO_KMS_SECRET_KEY_FILE"}

// KESEndpoint is the address of the key server of spec.kes.
func KESEndpoint(t *v2.Tenant, clusterDomain string) string {
	return fmt.Sprintf("https://%s:%d", t.KESHost(clusterDomain), v2.KESPort)
}

// NeedsOwnKES reports whether servers with that content ask the key server of spec.kes.
func NeedsOwnKES(t *v2.Tenant, c protocol.Content, clusterDomain string) bool {
	return c.Getenv(envKESEndpoint) == KESEndpoint(t, clusterDomain)
}

// addKES sets minio/operator's variables, once the generation has the files that they name.
func addKES(vars map[string]string, t *v2.Tenant, in Inputs) error {
	if t.Spec.KES == nil || !slices.ContainsFunc(in.CAs, func(f protocol.File) bool { return f.Path == certs.KESTrust }) {
		return nil
	}
	for _, name := range append([]string{"MINIO_KMS_KES_API_KEY"}, otherKeyServers...) {
		if in.Env.Get(name) != "" {
			return in.Env.invalid(name, "cannot go with spec.kes: MinIO would refuse to start")
		}
	}
	vars[envKESEndpoint] = KESEndpoint(t, in.ClusterDomain)
	vars["MINIO_KMS_KES_CERT_FILE"] = names.CertsDir + "/" + certs.KESClientCert
	vars["MINIO_KMS_KES_KEY_FILE"] = names.CertsDir + "/" + certs.KESClientKey
	vars["MINIO_KMS_KES_CA_PATH"] = names.CertsDir + "/" + certs.KESTrust
	vars["MINIO_KMS_KES_CAPATH"] = names.CertsDir + "/" + certs.KESTrust
	vars["MINIO_KMS_KES_KEY_NAME"] = t.Spec.KES.Key()
	return nil
}

// KESVariable returns the value that a variable of spec.kes.env has in the KES container. It is "" if it has none.
func KESVariable(ctx context.Context, reader client.Reader, t *v2.Tenant, name string) (string, error) {
	from := newSources(reader, t.Namespace)
	for _, v := range slices.Backward(t.Spec.KES.Env) {
		if v.Name != name {
			continue
		}
		value := []byte(v.Value)
		var err error
		switch ref := v.ValueFrom; {
		case ref == nil:
		case ref.SecretKeyRef != nil:
			value, err = from.value(ctx, secret(ref.SecretKeyRef.Name), ref.SecretKeyRef.Key)
		case ref.ConfigMapKeyRef != nil:
			value, err = from.value(ctx, configMap(ref.ConfigMapKeyRef.Name), ref.ConfigMapKeyRef.Key)
		case ref.FieldRef != nil:
			value = []byte("the field " + ref.FieldRef.FieldPath)
		}
		if _, missing := errors.AsType[*Invalid](err); missing {
			return "", nil
		}
		return string(value), err
	}
	return "", nil
}
