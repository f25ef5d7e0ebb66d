{{- /* An upgrade with --reuse-values from a release without these values has none, and leaves the endpoint off. */ -}}
{{- define "lockstep.stsEnv" -}}
{{- $sts := .Values.sts | default dict -}}
{{- $maxDuration := $sts.maxDuration | default "1h" -}}
{{- $start := now -}}
{{- $seconds := sub ($start | mustDateModify $maxDuration | unixEpoch) ($start | unixEpoch) -}}
{{- if or (lt $seconds 900) (gt $seconds 31536000) }}{{ fail "sts.maxDuration must be from 15m to 8760h, which are MinIO's limits" }}{{ end -}}
{{- $given := list }}{{ range .Values.env }}{{ $given = append $given .name }}{{ end -}}
{{- range $name, $value := dict
  "OPERATOR_STS_ENABLED" (ternary "on" "off" (not (empty $sts.enabled)))
  "OPERATOR_STS_AUTO_TLS_ENABLED" (ternary "on" "off" (not (empty $sts.autoTLS)))
  "LOCKSTEP_STS_SERVICE" ($sts.serviceName | default "sts")
  "LOCKSTEP_STS_EXTRA_HOSTS" (join "," $sts.extraHosts)
  "LOCKSTEP_STS_MAX_DURATION" $maxDuration
  "TENANT_KES_IMAGE" (.Values.defaultKesImage | default "") }}
{{- if not (has $name $given) }}
- name: {{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "lockstep.bindingRules" -}}
- apiGroups: [sts.min.io]
  resources: [policybindings]
  verbs: [list, watch]
- apiGroups: [sts.min.io]
  resources: [policybindings/status]
  verbs: [update]
{{- end -}}

{{- define "lockstep.stsCertificateRules" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Values.sts.serviceName }}-tls, {{ .Values.sts.serviceName }}-lockstep-ca]
  verbs: [get{{ if .Values.sts.autoTLS }}, update{{ end }}]
{{- if .Values.sts.autoTLS }}
# Kubernetes cannot limit create to a name.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kube-root-ca.crt]
  verbs: [get]
{{- end }}
{{- end -}}

{{- define "lockstep.reviewRules" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end -}}

{{- if (.Values.sts | default dict).enabled }}
{{- $clusterName := include "lockstep.clusterName" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Values.sts.serviceName }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  selector: {{- include "lockstep.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 4223, targetPort: 4223}
{{- include "lockstep.grant" (dict "root" . "name" (printf "%s-sts" (include "lockstep.name" .)) "namespace" .Release.Namespace "rules" "lockstep.stsCertificateRules") }}
{{- range .Values.watchedNamespaces | default (list "") }}
{{- include "lockstep.grant" (dict "root" $ "name" (printf "%s:bindings" $clusterName) "namespace" . "rules" "lockstep.bindingRules") }}
{{- end }}
{{- if or .Values.sts.reviewTokens (not .Values.watchedNamespaces) }}
{{- include "lockstep.grant" (dict "root" . "name" (printf "%s:tokens" $clusterName) "rules" "lockstep.reviewRules") }}
{{- end }}
{{- end }}
