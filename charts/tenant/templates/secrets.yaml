{{- $config := .Values.tenant.configSecret }}
{{- if not $config.existingSecret }}
{{- $live := dig "data" "config.env" "" (lookup "v1" "Secret" .Release.Namespace $config.name) | b64dec }}
{{- $password := regexFind "(?m)^export MINIO_ROOT_PASSWORD=.*$" $live }}
{{- if $config.secretKey }}
{{- $password = include "tenant.export" (dict "name" "MINIO_ROOT_PASSWORD" "value" $config.secretKey "live" $live) }}
{{- else if not $password }}
{{- /* A list is empty only if Helm cannot see the cluster, as under Argo CD. A random password would then change with every sync. */}}
{{- if not (lookup "v1" "Secret" .Release.Namespace "") }}
{{- fail "Helm cannot see the cluster, so it can neither keep nor make a root password: set tenant.configSecret.secretKey, or make the Secret yourself and set tenant.configSecret.existingSecret" }}
{{- end }}
{{- $password = include "tenant.export" (dict "name" "MINIO_ROOT_PASSWORD" "value" (randAlphaNum 32) "live" "") }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $config.name }}
  annotations:
    # The data outlives the release, and with it the need for its root password.
    helm.sh/resource-policy: keep
stringData:
  config.env: {{ printf "%s\n%s" (include "tenant.export" (dict "name" "MINIO_ROOT_USER" "value" $config.accessKey "live" $live)) $password | toJson }}
{{- end }}
{{- with dig "kes" "configuration" "" .Values.tenant }}
---
apiVersion: v1
kind: Secret
metadata:
  name: kes-configuration
stringData:
  server-config.yaml: {{ toJson . }}
{{- end }}
