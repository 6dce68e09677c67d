# `make run` and `make test` need only Go.

PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS  = -s -w -X github.com/spillway-gateway/spillway/node/cli.stamp=$(VERSION)
FUZZTIME ?= 20s
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# Releases are optimised by this profile. Under the name default.pgo it would make every build compile everything afresh.
PROFILE = deploy/spillway.pgo

# The upgrade drill begins with the first release. Its binary is built once, and kept in the user's cache.
FIRST_RELEASE = 3ec0f85fb41f06025f93195a669d17bbfa8073ac
FIRST_BINARY ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spillway/releases/$(FIRST_RELEASE)/spillway

# Tests, lint and the binary are compiled alike, so each package is compiled once.
export CGO_ENABLED = 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

.PHONY: build optimised profile dist run demo test-browser check-js install test test-race fuzz test-agents bench drills check-deploy lint proto clean

build: ## Build bin/spillway
	go build -ldflags '$(LDFLAGS)' -o bin/spillway .

optimised: ## Build bin/spillway as a release is built, guided by $(PROFILE)
	go build -pgo $(PROFILE) -ldflags '$(LDFLAGS)' -o bin/spillway .

profile: build ## Measure $(PROFILE) afresh, in about three minutes
	rm -rf bin/profiles
	-bin/spillway bench --profiles bin/profiles --only small,messages,chat,messages-to-chat,paced-messages,tls-messages
	go tool pprof -proto -symbolize none -output $(PROFILE) bin/spillway bin/profiles/*.pprof

run: build ## Run a node; ARGS='--config spillway.yaml' passes flags
	bin/spillway serve $(ARGS)

demo: build ## Run three nodes with simulated providers and agents; needs no key or network
	bin/spillway demo

install: build ## Copy the binary to $(PREFIX)/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 0755 bin/spillway '$(DESTDIR)$(PREFIX)/bin/spillway'
	@case ":$$PATH:" in *':$(PREFIX)/bin:'*) ;; *) echo 'To run it by name: export PATH="$(PREFIX)/bin:$$PATH"' ;; esac

dist: ## Build an archive for each of $(PLATFORMS) in dist/, with checksums
	rm -rf dist
	go run ./deploy/internal/dist -version '$(VERSION)' -ldflags '$(LDFLAGS)' -pgo $(PROFILE) $(PLATFORMS)

test: ## Run the tests, on real nodes and a simulated provider
	go test -timeout=30m ./...

# These sweep many inputs, one at a time, and take minutes under the race detector.
SWEEPS = ^TestDamagedRe(quests|plies)|^TestEvery(Reply|Conversation)Reaches

test-race: ## Run the tests under the race detector; needs a C compiler
	CGO_ENABLED=1 go test -race -timeout=30m -skip '$(SWEEPS)' $$(go list ./... | grep -v /bench/acceptance)

fuzz: ## Run each fuzz target for $(FUZZTIME); what fails is kept in its package's testdata
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit 1; \
	done

test-agents: ## Run ten real coding agents through three nodes; needs Linux, Node.js 22 and namespaces
	go test -tags agents -count=1 -parallel=3 -timeout=30m ./bench/agents

test-browser: ## Test the dashboard in headless Chromium; needs Linux, chromium and namespaces
	go test -tags browser -count=1 -timeout=30m ./bench/browser $(ARGS)

check-js: ## Check the dashboard's types; needs npm
	npx --yes --package typescript@5.9.3 tsc --checkJs --strict -p node/internal/dashboard/jsconfig.json

bench: optimised ## Measure the overhead beside a bare proxy, in about twenty minutes
	bin/spillway bench $(ARGS)

drills: $(FIRST_BINARY) build ## Rehearse every failure, in about eight minutes; needs Linux and haproxy
	bin/spillway drill --no-skip --haproxy deploy/haproxy.cfg --upgrade-from '$(FIRST_BINARY)'
	bin/spillway drill random --no-skip --seed 20 --soak 40s

$(FIRST_BINARY):
	@git cat-file -e '$(FIRST_RELEASE)^{commit}' 2>/dev/null || { \
		echo 'The upgrade drill builds the first release from commit $(FIRST_RELEASE), which this checkout lacks.'; \
		echo 'Run "git fetch --unshallow", or name a binary of that release: make drills FIRST_BINARY=PATH'; exit 1; } >&2
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && \
		git archive $(FIRST_RELEASE) | tar -x -C "$$source" && \
		$(MAKE) -C "$$source" build VERSION=first-release && \
		mkdir -p '$(@D)' && cp "$$source/bin/spillway" '$@.new' && mv '$@.new' '$@'

check-deploy: build ## Check deploy/ with helm, docker-compose, buildah, systemd-analyze, nginx and haproxy
	deploy/check bin/spillway

lint: ## Run go vet and golangci-lint on all code and tests
	go vet -tags agents,browser ./...
	golangci-lint run ./...

proto: ## Regenerate the protobuf code
	go generate ./proto/...

clean:
	rm -rf bin dist
