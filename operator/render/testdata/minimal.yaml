metadata: {name: t, namespace: ns, uid: u}
spec:
  pools:
    - servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
