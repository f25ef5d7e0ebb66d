{{/* Not empty if the policy is wanted. Whoever may not install a CRD may not install this either. */}}
{{- define "lockstep.admissionPolicy" -}}
{{- $install := (.Values.admissionPolicy | default dict).install -}}
{{- if ternary $install .Values.crd.install (kindIs "bool" $install) }}yes{{ end -}}
{{- end -}}
