apiVersion: v2
name: tenant
description: A MinIO tenant that Lockstep runs
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [minio, s3]
annotations:
  artifacthub.io/license: AGPL-3.0-only
