#!/usr/bin/env bash
# manifests.sh HELM CHART VERSION FOLDER writes crds.yaml and install.yaml to FOLDER.
# They are two so that "kubectl delete -f install.yaml" can take no tenant along.
set -euo pipefail
helm=$1 chart=$2 version=$3 out=$4 namespace=lockstep-system

render() {
  "$helm" template lockstep "$chart" --namespace $namespace "$@" |
    sed -E '/^# Source: /d; /^ *app.kubernetes.io\/managed-by: Helm$/d'
}

{
  cat <<END
# Lockstep $version: the CRDs, and the operator's namespace.
#
# Install or upgrade:  kubectl apply --server-side -f crds.yaml -f install.yaml
#
# Never delete these while you have Tenants: that deletes every Tenant with its pods.
apiVersion: v1
kind: Namespace
metadata:
  name: $namespace
  labels:
    pod-security.kubernetes.io/enforce: restricted
END
  render --show-only templates/crd.yaml --show-only templates/policybindings.yaml
} >"$out/crds.yaml"

{
  cat <<END
# Lockstep $version: the operator. It needs crds.yaml.
#
# Install or upgrade:  kubectl apply --server-side -f crds.yaml -f install.yaml
# Remove:              kubectl delete -f install.yaml
END
  render --set crd.install=false --set admissionPolicy.install=true
} >"$out/install.yaml"
