{{- /* minio/operator's chart took its settings in env, and apply refuses a name that is there twice. */ -}}
{{- $own := list }}
{{- range .Values.env }}{{ $own = append $own .name }}{{ end }}
{{- $pullSecrets := list }}
{{- range .Values.imagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lockstep.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "lockstep.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "lockstep.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "lockstep.name" . }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "priorityClassName" "runtimeClassName" "initContainers" "volumes" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "lockstep.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/operator]
          env:
            - name: LOCKSTEP_IMAGE
              value: {{ .Values.agentImage | default (include "lockstep.image" .) | quote }}
            - name: LOCKSTEP_IMAGE_PULL_POLICY
              value: {{ quote .Values.image.pullPolicy }}
            - name: LOCKSTEP_IMAGE_PULL_SECRETS
              value: {{ join "," $pullSecrets | quote }}
            - name: LOCKSTEP_AGENT_RESOURCES
              value: {{ .Values.agentResources | default dict | toJson | quote }}
            - name: LOCKSTEP_MONITOR_LABELS
              value: {{ (.Values.monitoring).labels | default dict | toJson | quote }}
            {{- with .Values.autoCert.allowedNames }}
            - name: LOCKSTEP_ALLOWED_CERT_NAMES
              value: {{ join "," . | quote }}
            {{- end }}
            - name: LOCKSTEP_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- if not (has "CLUSTER_DOMAIN" $own) }}
            - name: CLUSTER_DOMAIN
              value: {{ quote .Values.clusterDomain }}
            {{- end }}
            {{- if not (has "WATCHED_NAMESPACE" $own) }}
            - name: WATCHED_NAMESPACE
              value: {{ join "," .Values.watchedNamespaces | quote }}
            {{- end }}
            {{- if not (has "TENANT_MINIO_IMAGE" $own) }}
            - name: TENANT_MINIO_IMAGE
              value: {{ quote .Values.defaultMinioImage }}
            {{- end }}
            {{- if not (has "MINIO_OPERATOR_CSR_SIGNER_NAME" $own) }}
            - name: MINIO_OPERATOR_CSR_SIGNER_NAME
              value: {{ quote .Values.autoCert.signer }}
            {{- end }}
            {{- include "lockstep.stsEnv" . | trim | nindent 12 }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {name: sts, containerPort: 4223}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.volumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.containerSecurityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
