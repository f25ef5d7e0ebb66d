{{- define "lockstep.scrapeRules" -}}
# For spec.prometheusOperator.
- apiGroups: [monitoring.coreos.com]
  resources: [scrapeconfigs]
  verbs: [list, create, patch, delete]
{{- if not .Values.watchedNamespaces }}
# To tell whether any Prometheus selects them.
- apiGroups: [monitoring.coreos.com]
  resources: [prometheuses, prometheusagents]
  verbs: [list]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}
{{- end -}}

{{- range .Values.watchedNamespaces | default (list "") }}
{{- include "lockstep.grant" (dict "root" $ "name" (printf "%s:scrape" (include "lockstep.clusterName" $)) "namespace" . "rules" "lockstep.scrapeRules") }}
{{- end }}

{{- /* The values are absent after an upgrade with --reuse-values from a release without them. */}}
{{- with .Values.monitoring }}
{{- $name := include "lockstep.name" $ }}
{{- $labels := merge (include "lockstep.labels" $ | fromYaml) (.labels | default dict) }}

{{- if and .podMonitors.enabled ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-operator
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "lockstep.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ quote .podMonitors.interval }}
      # The label namespace is the tenant's, not the operator's.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: lockstep-operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-agents
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- with $.Values.watchedNamespaces }}
  namespaceSelector: {matchNames: {{ toJson . }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchExpressions:
      - {key: v1.min.io/tenant, operator: Exists}
  podMetricsEndpoints:
    - port: agent-metrics
      interval: {{ quote .podMonitors.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: lockstep-agent}
        - {action: replace, targetLabel: tenant, sourceLabels: [__meta_kubernetes_pod_label_v1_min_io_tenant]}
        - {action: replace, targetLabel: pool, sourceLabels: [__meta_kubernetes_pod_label_v1_min_io_pool]}
{{- end }}

{{- if and .alerts.enabled ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
{{- $alerts := .alerts }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $known := list }}
{{- range $group.rules }}
{{- $known = append $known .alert }}
{{- if hasKey $alerts.for .alert }}{{ $_ := set . "for" (get $alerts.for .alert) }}{{ end }}
{{- $_ := set .annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" $alerts.runbookURL) (base .annotations.runbook_url)) }}
{{- if not (has .alert $alerts.disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- range concat (keys $alerts.for) $alerts.disabled }}
{{- if not (has . $known) }}{{ fail (printf "monitoring.alerts: there is no alert %s" .) }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- merge (include "lockstep.labels" $ | fromYaml) (.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  lockstep.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
