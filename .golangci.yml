version: "2"
run:
  build-tags: [integration, long]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        protocol-is-pure:
          files: ["**/protocol/*.go", "!$test"]
          deny:
            - { pkg: k8s.io, desc: the protocol knows nothing of Kubernetes }
            - { pkg: sigs.k8s.io, desc: the protocol knows nothing of Kubernetes }
            - { pkg: os, desc: the protocol does no I/O }
            - { pkg: net, desc: the protocol does no I/O }
            - { pkg: sync, desc: the protocol starts no goroutine }
        launcher-is-small:
          files: ["**/agent/launcher/*.go", "**/agent/drives/*.go", "**/cmd/launcher/*.go", "!$test"]
          allow: [$gostd, lockstep.local/lockstep/internal/names, lockstep.local/lockstep/agent/launcher, lockstep.local/lockstep/agent/drives, lockstep.local/lockstep/agent/supervisor]
        agent:
          files: ["${config-path}/agent/**"]
          deny:
            - { pkg: lockstep.local/lockstep/operator, desc: the agent and the operator share only protocol and internal }
        operator:
          files: ["${config-path}/operator/**"]
          deny:
            - { pkg: lockstep.local/lockstep/agent, desc: the agent and the operator share only protocol and internal }
        madmin:
          files: ["!**/internal/minio/*.go", "!${config-path}/integration/**"]
          deny:
            - { pkg: github.com/minio/madmin-go, desc: go through internal/minio }
        memberlist:
          files: ["!**/agent/gossip/*.go"]
          deny:
            - { pkg: github.com/hashicorp/memberlist, desc: go through agent/gossip }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
