metadata: {name: t, namespace: ns, uid: u}
scheduler: {name: custom}
spec:
  mountPath: /data/
  subPath: /sub
  imagePullPolicy: Always
  imagePullSecret: {name: pull}
  serviceAccountName: own
  priorityClassName: high
  liveness: {httpGet: {path: /minio/health/live, port: minio-port, httpHeaders: [{name: A, value: b}]}, periodSeconds: 20}
  readiness: {tcpSocket: {port: 9000}}
  startup: {exec: {command: ["true"]}, failureThreshold: 30}
  lifecycle: {preStop: {sleep: {seconds: 1}}}
  initContainers: [{name: prepare, image: busybox}]
  sideCars:
    containers: [{name: shipper, image: shipper, volumeMounts: [{name: spool, mountPath: /spool}]}]
    volumes: [{name: scratch, emptyDir: {}}]
    volumeClaimTemplates:
      - metadata: {name: spool}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    resources: {requests: {cpu: 10m}}
  additionalVolumes: [{name: extra, configMap: {name: extra}}]
  additionalVolumeMounts: [{name: extra, mountPath: /extra}]
  poolsMetadata: {labels: {shared: "yes"}, annotations: {shared: "yes"}}
  pools:
    - name: p
      servers: 2
      volumesPerServer: 2
      volumeClaimTemplate:
        metadata: {name: data, labels: {a: b}, annotations: {c: d}}
        spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1024Mi}}}
      resources: {limits: {memory: 2Gi}}
      nodeSelector: {disk: ssd}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}}]
      tolerations: [{operator: Exists}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      securityContext: {runAsUser: 7, fsGroup: 8}
      runtimeClassName: crun
      terminationGracePeriodSeconds: 60
      labels: {own: "yes"}
      annotations: {own: "yes"}
