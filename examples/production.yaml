# A tenant for real data: four servers on four nodes, with TLS, monitoring and one team.
#
# Create its configuration first:
#   kubectl create secret generic store-config --from-literal=config.env="
#   export MINIO_ROOT_USER=admin
#   export MINIO_ROOT_PASSWORD=$(openssl rand -hex 16)"
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: store
spec:
  # Copy an image to your own registry, and name it by its digest. See docs/releasing.md.
  image: quay.io/minio/minio:RELEASE.2025-04-08T15-41-24Z
  configuration: {name: store-config}
  requestAutoCert: true
  prometheusOperator: true
  restart:
    waitForRequestsSeconds: 60
  pools:
    # With 16 drives, MinIO keeps reading and writing while any one server is away.
    - name: a
      servers: 4
      volumesPerServer: 4
      volumeClaimTemplate:
        metadata: {name: data}
        spec:
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 1Ti}}
      resources:
        requests: {cpu: "2", memory: 8Gi}
        limits: {memory: 8Gi}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {v1.min.io/tenant: store, v1.min.io/pool: a}
  policies:
    - name: photos
      document:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "s3:*", Resource: ["arn:aws:s3:::photos", "arn:aws:s3:::photos/*"]}
  # The team's keys, the endpoint and the CA appear in the Secret photos-app.
  users:
    - {name: photos-app, generate: true, policies: [photos]}
  buckets:
    - name: photos
      versioning: Enabled
      lifecycle: [{noncurrentExpirationDays: 30}]
