replicas: 3
serviceName: t-kes-hl-svc
podManagementPolicy: OrderedReady
updateStrategy: {type: RollingUpdate}
selector: {matchLabels: {v1.min.io/kes: t-kes}}
template:
  metadata:
    labels: {team: keys, v1.min.io/kes: t-kes}
    annotations: {note: pod, lockstep/kes-files: v1-files}
  spec:
    schedulerName: packer
    serviceAccountName: keeper
    imagePullSecrets: [{name: registry}]
    nodeSelector: {zone: a}
    tolerations: [{key: keys, operator: Exists}]
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host}]}}
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
    securityContext: {runAsUser: 7}
    containers:
      - name: kes
        image: minio/kes:v0.22.0
        imagePullPolicy: Always
        args: [server, --config=/tmp/kes/server-config.yaml, --auth=off]
        env:
          - {name: A, valueFrom: {secretKeyRef: {name: vault, key: id}}}
          - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /var/run/secrets/tokens/gcp-ksa/google-application-credentials.json}
          - {name: MINIO_KES_IDENTITY, value: abc}
          - {name: Z, value: last}
        ports: [{containerPort: 7373, protocol: TCP}]
        resources: {limits: {memory: 1Gi}}
        securityContext: {readOnlyRootFilesystem: true}
        startupProbe: {tcpSocket: {port: 7373}, periodSeconds: 1, failureThreshold: 300}
        volumeMounts:
          - {name: t-kes, mountPath: /tmp/kes}
          - {name: gcp-ksa, mountPath: /var/run/secrets/tokens/gcp-ksa, readOnly: true}
    volumes:
      - name: t-kes
        projected:
          sources:
            - secret: {name: kes-config, items: [{key: server-config.yaml, path: server-config.yaml}]}
            - secret: {name: t-lockstep-kes, items: [{key: public.crt, path: server.crt}, {key: private.key, path: server.key}]}
            - secret: {name: vault}
      - name: gcp-ksa
        projected:
          sources:
            - secret: {name: gcp, items: [{key: config, path: google-application-credentials.json}]}
            - serviceAccountToken: {audience: project.svc.id.goog, expirationSeconds: 172800, path: token}
