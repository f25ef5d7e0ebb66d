# docs/reference/tenant-chart.md describes these values. Where minio/operator's tenant chart has a
# default that shapes a pod, this has the same, so that an upgrade from it restarts nothing.
tenant:
  name: myminio
  image: {repository: quay.io/minio/minio, tag: RELEASE.2025-04-08T15-41-24Z, pullPolicy: IfNotPresent}

  configSecret:
    name: myminio-env-configuration
    accessKey: minio
    # Without one, Helm keeps the password that is in the cluster, or makes one.
    secretKey: ""
    # With this, the chart leaves the Secret of that name to you.
    existingSecret: false

  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 4
      size: 10Gi
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      containerSecurityContext:
        {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}

  # These go to each pool that states none of its own, unless it runs without them already.
  poolDefaults:
    # preferred, required or none: how strictly a pool's pods keep to different nodes.
    spread: preferred
    resources:
      requests: {cpu: 250m, memory: 1Gi}

  mountPath: /export
  subPath: /data
  podManagementPolicy: Parallel
  certificate: {requestAutoCert: true}
  features: {bucketDNS: false, enableSFTP: false}
  metrics: {enabled: false, port: 9000, protocol: http}
  prometheusOperator: false

ingress:
  api: {enabled: false, host: minio.local, path: /, pathType: Prefix}
  console: {enabled: false, host: minio-console.local, path: /, pathType: Prefix}

httpRoute:
  api: {enabled: false}
  console: {enabled: false}

# Further objects, each as YAML or as a string. They are templates.
extraResources: []
