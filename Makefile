GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.PHONY: bench soak collector dashboards dist test-dist build demo test lint tools clean

build: ## Build bin/swarmkit
	$(GO) build -o bin/swarmkit ./cmd/swarmkit

demo: build ## Run the code review example in a temporary workspace; needs no key or network
	sh examples/code-review/demo.sh bin/swarmkit

test: ## Run every test; those that need a program which is not installed say so and are skipped
	@# Only -v shows what was skipped, and why.
	bash -o pipefail -c '$(GO) test -v -race -timeout 30m ./... | grep --line-buffered -Ev "^(=== | *--- PASS|PASS$$)"'

soak: build bin/jaeger ## Kill a loaded server 100 times, and overload one with the largest requests (minutes)
	SWARMKIT_BIN=$(CURDIR)/bin/swarmkit SWARMKIT_KILLS=100 $(GO) test -count=1 -v -timeout 60m ./internal/e2e -run '^(TestKillsUnderLoad|TestOverload)'

tools: bin/jaeger bin/golangci-lint ## Build the pinned Jaeger and linter

bin/jaeger: tools/jaeger/go.mod
	cd tools/jaeger && $(GO) build -o ../../$@ github.com/jaegertracing/jaeger/cmd/jaeger

bin/builder: tools/builder/go.mod
	cd tools/builder && $(GO) build -o ../../$@ go.opentelemetry.io/collector/cmd/builder

bin/golangci-lint: tools/lint/go.mod
	cd tools/lint && $(GO) build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

lint: bin/golangci-lint ## Run go vet and the linter
	$(GO) vet ./...
	bin/golangci-lint run

dashboards: ## Write the Grafana dashboards and the Prometheus rules
	cd tools/dashboards && $(GO) run . ../../dashboards

collector: bin/builder ## Build bin/collector/otelcol-swarmkit from collector-config/builder.yaml
	bin/builder --config collector-config/builder.yaml

dist: ## Write this platform's release archive and its checksum to dist/
	GO="$(GO)" tools/dist.sh "$(VERSION)"

test-dist: dist collector ## Test the archive, `go install` and the built collector (slow)
	cd tools/dashboards && $(GO) vet . && $(GO) test .
	SWARMKIT_DIST=$(CURDIR)/dist SWARMKIT_BIN=$$(echo $(CURDIR)/dist/*/swarmkit) $(GO) test -count=1 -timeout 30m ./internal/e2e -run '^TestDistributed'

clean:
	rm -rf bin dist

bin/victoria-logs: tools/victorialogs/go.mod
	cd tools/victorialogs && $(GO) build -o ../../$@ github.com/VictoriaMetrics/VictoriaLogs/app/victoria-logs

bench: build bin/jaeger bin/victoria-logs ## Compare with peers; VICTORIA_TRACES=PATH adds that one, BENCH=FLAGS chooses parts
	$(GO) run ./bench -victoria-traces "$(VICTORIA_TRACES)" $(BENCH)
