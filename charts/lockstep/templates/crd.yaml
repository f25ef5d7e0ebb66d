{{- /*
A template and not in crds/, which Helm never upgrades. Its own annotation
helm.sh/resource-policy keeps it, and so every tenant, through an uninstall.
*/ -}}
{{- if .Values.crd.install }}
{{ .Files.Get "files/minio.min.io_tenants.yaml" }}
{{- end }}
