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
          files: ["**/agent/launcher/**", "**/agent/drives/*.go", "**/cmd/launcher/*.go", "!$test"]
          allow: [$gostd, lockstep.local/lockstep/internal/names, lockstep.local/lockstep/agent/launcher, lockstep.local/lockstep/agent/drives, lockstep.local/lockstep/agent/footprint, lockstep.local/lockstep/agent/supervisor]
        agent:
          files: ["${config-path}/agent/**"]
          deny:
            - { pkg: lockstep.local/lockstep/operator, desc: the agent and the operator share only protocol and internal }
        operator:
          files: ["${config-path}/operator/**"]
          deny:
            - { pkg: lockstep.local/lockstep/agent, desc: the agent and the operator share only protocol and internal }
        snapshot-is-the-base:
          files: ["**/operator/snapshot/*.go"]
          list-mode: lax
          allow: [lockstep.local/lockstep/operator/api]
          deny:
            - { pkg: lockstep.local/lockstep/operator, desc: every other package reads a snapshot }
        status-is-output:
          files: ["**/operator/status/*.go", "!$test"]
          list-mode: lax
          allow: [lockstep.local/lockstep/operator/api, lockstep.local/lockstep/operator/snapshot, lockstep.local/lockstep/operator/render]
          deny:
            - { pkg: lockstep.local/lockstep/operator, desc: steps tell the status, which asks none of them }
        decisions-are-pure:
          files: ["**/operator/desired/*.go", "**/operator/safety/*.go", "**/operator/render/*.go", "**/operator/images/*.go", "!$test"]
          deny:
            - { pkg: context, desc: a decision reads and writes nothing }
            - { pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: a decision reads and writes nothing }
        addons-are-at-the-edge:
          files: ["${config-path}/operator/*/**", "!**/operator/addons/**", "!**/operator/watch/*.go", "!**/operator/preview/*.go"]
          deny:
            - { pkg: lockstep.local/lockstep/operator/addons, desc: nothing waits for an add-on }
        root-is-the-top:
          files: ["${config-path}/operator/*/**"]
          deny:
            - { pkg: lockstep.local/lockstep/operator$, desc: only the operator's program runs the reconciler }
        one-writer-of-the-record:
          files: ["${config-path}/operator/**", "!**/operator/publish/*.go", "!**/operator/plugin/*.go", "!**/operator/sts/*.go", "!$test"]
          deny:
            - { pkg: lockstep.local/lockstep/internal/record, desc: go through publish }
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
