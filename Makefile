# docs/contributing.md describes every target.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := dist
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory
export CGO_ENABLED := 0

TOOLS := integration/lab/tools.sh
CLUSTER := integration/lab/cluster.sh
BIN := $(shell $(TOOLS) dir)
CONTROLLER_GEN := go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
CRANE := go run github.com/google/go-containerregistry/cmd/crane@v0.22.1

OLDEST_KUBERNETES := 1.30.3

ARCH ?= $(shell go env GOARCH)
RUN ?= .
TAGS ?= integration
PARALLEL ?= 3
FUZZTIME ?= 30s
ROUNDS ?= 200
ON_NODES ?= 20
SEED ?= 1
CHANGES ?= 1
INTERVAL ?= 100ms
BENCH ?= .
RESTARTS ?= 20

.PHONY: dist image plugin push generate lint unit unit-race unit-long sim sim-long model fuzz test root \
	cluster-build cluster-run cluster-test cluster-ipv6 cluster-move cluster-long soak bench demo demo-down clean

include build/release.mk

dist: image plugin
	@$(TOOLS) helm
	$(BIN)/helm package charts/lockstep charts/tenant --destination dist

image:
	build/programs.sh $(ARCH) dist/bin
	go run ./build/image -tag lockstep.local/lockstep:dev -arch $(ARCH) -o dist/lockstep-image.tar dist/bin/{operator,agent,launcher,supervisor}

plugin:
	go build -ldflags='-s -w' -o dist/ ./cmd/kubectl-lockstep

push: image
	$(CRANE) push dist/lockstep-image.tar $(or $(IMAGE),$(error Name the image: make push IMAGE=registry.example.com/lockstep:v1))

generate:
	cd operator/api/v2 && $(CONTROLLER_GEN) object crd:maxDescLen=0,generateEmbeddedObjectMeta=true paths=. output:crd:dir=../../../charts/lockstep/files
	go test ./operator/api/decode -run TheCRDAdmits -update
	$(CONTROLLER_GEN) object paths=./operator/api/sts/...
	go test ./operator/api/v2 ./operator/safety -run Reference -update

test: root lint unit sim model cluster-test

# golangci-lint includes go vet, and has the compiler check every test too.
lint: lint-workflows
	@$(TOOLS) lint
	@$(TOOLS) helm
	go build -tags integration,long ./...
	$(BIN)/golangci-lint run
	$(BIN)/helm lint --quiet charts/lockstep
	$(BIN)/helm lint --quiet charts/tenant --set tenant.configSecret.existingSecret=true

# Racing the rest would build controller-runtime a second time, so unit-race does that.
RACED := ./agent/... ./internal/... ./integration/load
unit:
	@$(TOOLS) check
	@$(TOOLS) helm
	@$(TOOLS) promtool
	CGO_ENABLED=1 go test -race $(RACED)
	PATH=$(BIN):$$PATH go test -timeout 20m $$(go list ./... | grep -vxF -f <(go list $(RACED) ./protocol/sim))

# The simulator starts no goroutine, so the race detector would only slow it down.
unit-race:
	@$(TOOLS) check
	CGO_ENABLED=1 go test -race -timeout 0 $$(go list ./... | grep -v /protocol/sim)

sim:
	go test ./protocol/sim -schedules 10000

unit-long:
	@$(TOOLS) argocd
	PATH=$(BIN):$$PATH go test -tags long -timeout 0 ./operator ./operator/status

sim-long:
	go test ./protocol/sim -timeout 0 -v -run 'TestSchedules$$' -schedules 1000000

model:
	@$(TOOLS) check
	protocol/model/check.sh

fuzz:
	@grep -r --include='*_test.go' -oP '^func \KFuzz\w+' . | while IFS=: read -r file name; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5x; \
	done

root:
	@$(CLUSTER) need-root

cluster-test: root cluster-build cluster-run

cluster-build: image plugin
	@$(TOOLS) $(if $(findstring long,$(TAGS)),long,release)
	go test -c -tags $(TAGS) -ldflags='-s -w' -o dist/integration.test ./integration

cluster-run:
	cd integration && lab/cluster.sh run ../dist/integration.test -test.v -test.run '$(value RUN)' -test.parallel $(PARALLEL) -test.timeout 240m $(ARGS)

cluster-ipv6: root
	@LAB_IP=6 $(MAKE) cluster-test TAGS=integration,long RUN=IPv6

cluster-move: root
	@$(MAKE) cluster-build TAGS=integration,long
	@dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; \
	for _ in from to; do $(MAKE) cluster-run RUN=TestMoveToAnotherCluster ARGS="-move.dir $$dir"; done

# Three of these tenants at once starve two cores, so that a drain's scan outlasts the tests' waits.
cluster-long: root previous fresh-release
	@$(MAKE) cluster-test TAGS=integration,long RUN=TestLong PARALLEL=2
	@LAB_IP=dual $(MAKE) cluster-run RUN=TestDualStack
	@$(MAKE) cluster-run RUN=TestFootprint
	@$(MAKE) cluster-move
	@LAB_KUBERNETES=$(OLDEST_KUBERNETES) $(MAKE) cluster-run RUN='^TestChangeConfig$$'

soak: root cluster-build
	@$(MAKE) cluster-run RUN=TestSoak ARGS='-test.timeout 0 -soak.rounds $(ROUNDS) -soak.onNodes $(ON_NODES) -soak.seed $(SEED)'

bench: root
	@$(MAKE) cluster-test TAGS=integration,long RUN=none ARGS="-test.bench '$(BENCH)' -test.benchtime $(RESTARTS)x $(ARGS)"

demo: export LAB := demo
demo: root image
	go build -tags integration -ldflags='-s -w' -o dist/demo ./integration/demo
	$(CLUSTER) up
	$(CLUSTER) install
	$(CLUSTER) volumes 16
	@$(CLUSTER) exec dist/demo -changes $(CHANGES) -interval $(INTERVAL) $(if $(NODE_LOSS),-node-loss)

demo-down:
	LAB=demo $(CLUSTER) down

clean:
	rm -rf dist artifacts
