apiVersion: v2
name: lockstep
description: Runs MinIO on Kubernetes and changes it safely while it serves
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [minio, operator, s3]
annotations:
  artifacthub.io/license: AGPL-3.0-only
