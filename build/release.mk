# Releases. docs/releasing.md describes these targets.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || git log -1 --format=v0.0.0-g%h)
REPOSITORY ?= lockstep.local/lockstep
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# The release that TestLongUpgradeLockstep starts from: the last tag, or else the last release before tags.
PREVIOUS ?= $(shell git describe --tags --abbrev=0 --match 'v[0-9]*' HEAD^ 2>/dev/null || echo 7754a33)

.PHONY: release release-push previous fresh-release vuln lint-workflows

release:
	@$(TOOLS) helm
	build/release.sh '$(VERSION)' '$(REPOSITORY)' $(PLATFORMS)

# One tag for all architectures, each of which is pushed under a tag of its own first.
release-push:
	@grep -qF 'image: "$(REPOSITORY):$(VERSION)"' dist/release/install.yaml || \
		{ echo 'Run "make release" with the same VERSION and REPOSITORY first.' >&2; exit 2; }
	manifests=(); for image in dist/release/lockstep-image_*.tar; do \
		arch=$${image##*_}; tag='$(REPOSITORY):$(VERSION)'-$${arch%.tar}; \
		$(CRANE) push "$$image" "$$tag"; manifests+=(--manifest "$$tag"); \
	done; \
	$(CRANE) index append --docker-empty-base "$${manifests[@]}" --tag '$(REPOSITORY):$(VERSION)'

previous:
	build/from-git.sh '$(PREVIOUS)' dist/previous dist
	mv dist/previous/lockstep-*.tgz dist/previous/lockstep.tgz

fresh-release:
	build/from-git.sh HEAD dist/fresh release VERSION=v0.0.0-test REPOSITORY=registry.lab.local/lockstep PLATFORMS=linux/$(ARCH)

# Most findings are in Go's own library, so build with the newest patch release of Go.
# It fails where it cannot reach its database. VULNDB may name a copy: file:///path.
vuln:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(if $(VULNDB),-db '$(VULNDB)') ./cmd/...

lint-workflows:
	@$(TOOLS) actionlint
	$(BIN)/actionlint
