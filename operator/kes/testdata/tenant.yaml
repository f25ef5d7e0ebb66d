metadata: {name: t, namespace: ns}
scheduler: {name: packer}
spec:
  pools: []
  podManagementPolicy: OrderedReady
  imagePullSecret: {name: registry}
  serviceMetadata:
    kesServiceLabels: {team: keys, v1.min.io/tenant: other}
    kesServiceAnnotations: {note: kes}
  kes:
    kesSecret: {name: kes-config}
    replicas: 3
    image: minio/kes:v0.22.0
    imagePullPolicy: Always
    clientCertSecret: {name: vault}
    gcpCredentialSecretName: gcp
    gcpWorkloadIdentityPool: project.svc.id.goog
    serviceAccountName: keeper
    env:
      - {name: Z, value: first}
      - {name: A, valueFrom: {secretKeyRef: {name: vault, key: id}}}
      - {name: Z, value: last}
    labels: {team: keys, v1.min.io/tenant: t, v1.min.io/kes: other}
    annotations: {note: pod}
    resources: {limits: {memory: 1Gi}}
    nodeSelector: {zone: a}
    tolerations: [{key: keys, operator: Exists}]
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host}]}}
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
    securityContext: {runAsUser: 7}
    containerSecurityContext: {readOnlyRootFilesystem: true}
