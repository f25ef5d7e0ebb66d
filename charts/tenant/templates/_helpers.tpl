{{/* The members of .from that .keys names, unless they are empty. */}}
{{- define "tenant.pick" -}}
{{- $picked := dict }}
{{- range $key := .keys }}
{{- with get $.from $key }}{{ $_ := set $picked $key . }}{{ end }}
{{- end }}
{{- toJson $picked }}
{{- end }}

{{- define "tenant.image" -}}
{{ .repository }}:{{ .digest | default .tag }}
{{- end }}

{{/* The Service and port of .endpoint, which is api or console. */}}
{{- define "tenant.backend" -}}
{{- $t := .root.Values.tenant }}
{{- $tls := or $t.certificate.requestAutoCert (not (empty $t.certificate.externalCertSecret)) }}
{{- if eq .endpoint "api" }}
{{- toJson (dict "object" $t.name "service" (dig "services" "minio" "name" "minio" $t) "portName" (ternary "https-minio" "http-minio" $tls) "port" (ternary 443 80 $tls)) }}
{{- else }}
{{- $name := printf "%s-console" $t.name }}
{{- toJson (dict "object" $name "service" (dig "services" "console" "name" $name $t) "portName" (ternary "https-console" "http-console" $tls) "port" (ternary 9443 9090 $tls)) }}
{{- end }}
{{- end }}

{{/* The Tenant's entry for .pool. .live is the entry of that name in the cluster, or empty. */}}
{{- define "tenant.pool" -}}
{{- $keys := list "name" "runtimeClassName" "annotations" "labels" "tolerations" "nodeSelector" "affinity" "topologySpreadConstraints" "resources" "securityContext" "containerSecurityContext" "decommission" "replaceVolumes" }}
{{- $entry := include "tenant.pick" (dict "from" .pool "keys" $keys) | fromJson }}
{{- $claim := dict "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" (.pool.size | default "10Gi"))) }}
{{- with .pool.storageClassName }}{{ $_ := set $claim "storageClassName" . }}{{ end }}
{{- $meta := dict "name" "data" }}
{{- with .pool.storageLabels }}{{ $_ := set $meta "labels" . }}{{ end }}
{{- with .pool.storageAnnotations }}{{ $_ := set $meta "annotations" . }}{{ end }}
{{- $_ := merge $entry (dict "servers" (.pool.servers | default 4) "volumesPerServer" (.pool.volumesPerServer | default 4) "volumeClaimTemplate" (dict "metadata" $meta "spec" $claim)) }}

{{- /* A default would replace the pods of a pool that runs without it, and might not fit on their nodes. */}}
{{- $defaults := .tenant.poolDefaults | default dict }}
{{- if and $defaults.resources (not $entry.resources) (or (not .live) .live.resources) }}
{{- $_ := set $entry "resources" $defaults.resources }}
{{- end }}
{{- $spread := $defaults.spread | default "none" }}
{{- if and (ne $spread "none") (not $entry.affinity) (not $entry.topologySpreadConstraints) (or (not .live) .live.affinity) }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (dict "v1.min.io/tenant" .tenant.name "v1.min.io/pool" .name)) }}
{{- $rule := ternary (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $term)) (dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term))) (eq $spread "required") }}
{{- $_ := set $entry "affinity" (dict "podAntiAffinity" $rule) }}
{{- end }}
{{- toJson $entry }}
{{- end }}

{{/* The Tenant's spec.kes. Where minio/operator's chart read a member from the tenant, that is its default. */}}
{{- define "tenant.kes" -}}
{{- $keys := list "replicas" "imagePullPolicy" "env" "externalCertSecret" "clientCertSecret" "keyName" "serviceAccountName" "resources" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "annotations" "labels" }}
{{- $kes := include "tenant.pick" (dict "from" .kes "keys" $keys) | fromJson }}
{{- $defaults := include "tenant.pick" (dict "from" . "keys" (list "resources" "nodeSelector" "annotations" "labels")) | fromJson }}
{{- $_ := set $defaults "affinity" (dict "nodeAffinity" dict "podAffinity" dict "podAntiAffinity" dict) }}
{{- range $key, $value := $defaults }}{{ if not (hasKey $kes $key) }}{{ $_ := set $kes $key $value }}{{ end }}{{ end }}
{{- with .kes.image }}{{ $_ := set $kes "image" (include "tenant.image" .) }}{{ end }}
{{- /* An empty security context means something: it turns the defaults off. */}}
{{- toJson (merge $kes (pick .kes "securityContext" "containerSecurityContext") (dict "kesSecret" (dict "name" "kes-configuration"))) }}
{{- end }}

{{/* One line of config.env, which gives .name the text .value. .live is the file in the cluster. */}}
{{- define "tenant.export" -}}
{{- $value := ternary (printf "%.0f" .value) (toString .value) (kindIs "float64" .value) }}
{{- $quoted := printf "export %s=%s" .name (quote .value) }}
{{- /* minio/operator's chart wrote it so, with escapes and exponents that are now part of the credential. */}}
{{- if has $quoted (splitList "\n" .live) }}
{{- $quoted }}
{{- else if regexMatch "[\r\n]" $value }}
{{- fail (printf "tenant.configSecret: the value for %s has a line break" .name) }}
{{- else }}
{{- printf "export %s='%s'" .name $value }}
{{- end }}
{{- end }}
