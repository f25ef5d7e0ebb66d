# Written by hand. The types are in operator/api/sts.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policybindings.sts.min.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: sts.min.io
  scope: Namespaced
  names: {kind: PolicyBinding, listKind: PolicyBindingList, plural: policybindings, singular: policybinding, shortNames: [policybinding]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: State, type: string, jsonPath: .status.currentState}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [application, policies]
              properties:
                application:
                  description: The service account that gets the policies.
                  type: object
                  required: [namespace, serviceaccount]
                  properties:
                    namespace: {type: string}
                    serviceaccount: {type: string}
                policies:
                  description: Names of policies in MinIO.
                  type: array
                  items: {type: string}
                tenant:
                  description: The tenant, where the namespace has several.
                  type: string
            status:
              type: object
              properties:
                currentState: {type: string}
                tenant:
                  description: The tenant that the binding was found to mean. Without spec.tenant it never means another.
                  type: string
                usage:
                  type: object
                  nullable: true
                  properties:
                    authotizations: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema: *schema
