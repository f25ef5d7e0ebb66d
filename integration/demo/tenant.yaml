apiVersion: v1
kind: Namespace
metadata:
  name: demo
---
apiVersion: v1
kind: Secret
metadata:
  name: store-config
  namespace: demo
stringData:
  config.env: |
    export MINIO_ROOT_USER=demo
    export MINIO_ROOT_PASSWORD=demo-password
    # The lab's volumes share one file system.
    export MINIO_CI_CD=on
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: store
  namespace: demo
spec:
  image: lab.local/minio:RELEASE.2025-01-20T14-49-07Z
  configuration:
    name: store-config
  requestAutoCert: false
  pools:
    - name: a
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 1Gi
