GO ?= go

.PHONY: build demo test lint tools clean

build: ## Build bin/swarmkit
	$(GO) build -o bin/swarmkit ./cmd/swarmkit

demo: build ## Run the code review example in a temporary workspace; needs no key or network
	sh examples/code-review/demo.sh bin/swarmkit

test: ## Run every test; those that need a program which is not installed say so and are skipped
	$(GO) test -race -timeout 30m ./...

tools: bin/jaeger bin/golangci-lint ## Build the pinned Jaeger and linter

bin/jaeger: tools/jaeger/go.mod
	cd tools/jaeger && $(GO) build -o ../../$@ github.com/jaegertracing/jaeger/cmd/jaeger

bin/golangci-lint: tools/lint/go.mod
	cd tools/lint && $(GO) build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

lint: bin/golangci-lint ## Run go vet and the linter
	$(GO) vet ./...
	bin/golangci-lint run

clean:
	rm -rf bin dist
