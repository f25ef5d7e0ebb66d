{{- $values := .Values.networkPolicy | default dict }}
{{- if $values.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lockstep.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "lockstep.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from: {{ toJson ($values.monitoring | default list) }}
    {{- if (.Values.sts | default dict).enabled }}
    - ports: [{port: 4223}]
      from: {{ toJson ($values.clients | default list) }}
    {{- end }}
{{- range $values.tenantNamespaces | default .Values.watchedNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lockstep.name" $ }}-tenants
  namespace: {{ quote . }}
  labels: {{- include "lockstep.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{key: v1.min.io/tenant, operator: Exists}, {key: v1.min.io/pool, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    # Servers and their agents.
    - ports: [{port: 9000}, {port: 7946}, {port: 7946, protocol: UDP}]
      from:
        - podSelector:
            matchExpressions: [{key: v1.min.io/tenant, operator: Exists}, {key: v1.min.io/pool, operator: Exists}]
    # The operator asks MinIO about drives and drains.
    - ports: [{port: 9000}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "lockstep.selector" $ | nindent 14 }}
    # S3, the console and SFTP.
    - ports: [{port: 9000}, {port: 9090}, {port: 9443}, {port: 8022}]
      from: {{ toJson ($values.clients | default list) }}
    # An empty list admits all, which must not open S3 to more than the clients.
    - ports: [{port: 7947}{{ if $values.monitoring }}, {port: 9000}{{ end }}]
      from: {{ toJson ($values.monitoring | default list) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lockstep.name" $ }}-kes
  namespace: {{ quote . }}
  labels: {{- include "lockstep.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{key: v1.min.io/kes, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7373}]
      from:
        - podSelector:
            matchExpressions: [{key: v1.min.io/tenant, operator: Exists}, {key: v1.min.io/pool, operator: Exists}]
{{- end }}
{{- end }}
