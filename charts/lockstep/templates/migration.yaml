{{- /*
Admission policies for clusters that have had minio/operator. They are
cluster-wide, so an installation that is kept to namespaces and leaves the CRD to
others goes without.
*/ -}}
{{- $values := .Values.migration | default dict }}
{{- if and (dig "policies" true $values) (or .Values.crd.install (not .Values.watchedNamespaces)) (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
{{- $prefix := printf "%s.%s" (include "lockstep.name" .) .Release.Namespace }}
{{- $tenants := dict }}
{{- with .Values.watchedNamespaces }}
{{- $tenants = dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .)) }}
{{- end }}
# Helm decides what to keep from the release's own manifest, so no annotation on
# the live CRD stops the uninstall of minio/operator's chart from deleting it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keep-crds.{{ $prefix }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [customresourcedefinitions]
  validations:
    - expression: >-
        !(oldObject.metadata.name in ['tenants.minio.min.io', 'policybindings.sts.min.io']) ||
        oldObject.metadata.?annotations[?'lockstep/allow-deletion'].orValue('') == 'true'
      message: >-
        deleting this CRD deletes every object of its kind, and with a Tenant its pods;
        if you mean that, first annotate the CRD with lockstep/allow-deletion=true
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keep-crds.{{ $prefix }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: keep-crds.{{ $prefix }}
  validationActions: [Deny]
---
# minio/operator allows one Tenant in a namespace, so the namespace tells whose an object is.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: old-operator.{{ $prefix }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  # Without the Tenant CRD, Fail would refuse these writes to everyone.
  failurePolicy: Ignore
  paramKind: {apiVersion: minio.min.io/v2, kind: Tenant}
  matchConstraints:
    namespaceSelector: {{ toJson $tenants }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [CREATE, UPDATE, DELETE], resources: [services, secrets, serviceaccounts]}
      - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [DELETE], resources: [pods]}
      - {apiGroups: [apps], apiVersions: [v1], scope: Namespaced, operations: [CREATE, UPDATE, DELETE], resources: [statefulsets]}
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], scope: Namespaced, operations: [CREATE, UPDATE], resources: [roles, rolebindings]}
      - {apiGroups: [minio.min.io], apiVersions: [v2], scope: Namespaced, operations: [UPDATE], resources: [tenants, tenants/status]}
  matchConditions:
    - name: is-minio-operator
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        request.userInfo.username.endsWith({{ dig "oldServiceAccount" "minio-operator" $values | printf ":%s" | quote }})
  variables:
    - name: asked
      expression: params.metadata.?annotations[?'lockstep/adopt'].orValue('')
  validations:
    - expression: variables.asked == 'release' || (variables.asked != 'true' && !(has(params.status) && has(params.status.config)))
      message: Lockstep keeps the Tenant of this namespace; annotate it with lockstep/adopt=release to give it back
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: old-operator.{{ $prefix }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: old-operator.{{ $prefix }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: removed-fields.{{ $prefix }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector: {{ toJson $tenants }}
    resourceRules:
      - {apiGroups: [minio.min.io], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [tenants]}
  validations:
    {{- range list "console" "log" "prometheus" }}
    - expression: "!has(object.spec.{{ . }})"
      message: minio/operator removed spec.{{ . }}, which has no effect and can be deleted
    {{- end }}
    - expression: "!object.spec.pools.exists(p, has(p.reclaimStorage) && p.reclaimStorage)"
      message: minio/operator removed reclaimStorage, which has no effect; PVCs outlive the Tenant
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: removed-fields.{{ $prefix }}
  labels: {{- include "lockstep.labels" . | nindent 4 }}
spec:
  policyName: removed-fields.{{ $prefix }}
  validationActions: [Warn]
{{- end }}
