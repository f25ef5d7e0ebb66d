{{- /* Kept through an uninstall, like the Tenant's CRD. */ -}}
{{- if .Values.crd.install }}
{{ .Files.Get "files/sts.min.io_policybindings.yaml" }}
{{- end }}
