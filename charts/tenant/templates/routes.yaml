{{- range $endpoint := list "api" "console" }}
{{- $backend := include "tenant.backend" (dict "root" $ "endpoint" $endpoint) | fromJson }}

{{- $ingress := get $.Values.ingress $endpoint }}
{{- if $ingress.enabled }}
{{- $hosts := list $ingress.host }}
{{- if and (eq $endpoint "api") $.Values.tenant.features.bucketDNS }}{{ $hosts = append $hosts (print "*." $ingress.host) }}{{ end }}
{{- $path := dict "path" $ingress.path "pathType" $ingress.pathType "backend" (dict "service" (dict "name" $backend.service "port" (dict "name" $backend.portName))) }}
{{- $rules := list }}
{{- range $hosts }}{{ $rules = append $rules (dict "host" . "http" (dict "paths" (list $path))) }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "tenant.pick" (dict "from" $ingress "keys" (list "labels" "annotations")) | fromJson | merge (dict "name" $backend.object) | toYaml | nindent 2 }}
spec: {{- include "tenant.pick" (dict "from" $ingress "keys" (list "ingressClassName" "tls")) | fromJson | merge (dict "rules" $rules) | toYaml | nindent 2 }}
{{- end }}

{{- $route := get $.Values.httpRoute $endpoint }}
{{- if $route.enabled }}
{{- $_ := required (printf "httpRoute.%s.parentRefs must name a Gateway" $endpoint) (first ($route.parentRefs | default list)) }}
{{- $rules := list (dict "backendRefs" (list (dict "name" $backend.service "port" $backend.port))) }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "tenant.pick" (dict "from" $route "keys" (list "labels" "annotations")) | fromJson | merge (dict "name" $backend.object) | toYaml | nindent 2 }}
spec: {{- include "tenant.pick" (dict "from" $route "keys" (list "parentRefs" "hostnames")) | fromJson | merge (dict "rules" $rules) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
