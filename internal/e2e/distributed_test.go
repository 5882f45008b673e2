package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/swarmkit/swarmkit"

// distFolder returns where `make dist` wrote, or skips the test.
func distFolder(t *testing.T) string {
	dir := os.Getenv("SWARMKIT_DIST")
	if dir == "" {
		t.Skip("this builds for minutes: run `make test-dist`")
	}
	return dir
}

func builtCollector(t *testing.T) string {
	distFolder(t)
	return inRepository(t, "bin/collector/otelcol-swarmkit")
}

// doesTheMainJob has an installed binary receive a run, forward it and explain it.
func doesTheMainJob(t *testing.T, path string) *server {
	j, w := newJaeger(t).start(), newWorkspace(t, "")
	w.binary = path
	s := w.serve("--forward", j.url())
	s.post(governedRun(newScript("a")))
	run := w.runs()["a"]
	j.await(run.Get("otel_trace_id").Str, run.Get("events").Int())
	require.Contains(t, column(w.json("why", "a"), "kind"), "verdict")
	require.Positive(t, s.requireTotalsOfCost().sum("swarmkit_cost_usd_total"))
	w.run("doctor")
	return s
}

func TestDistributedArchiveRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	sums, err := os.ReadFile(filepath.Join(distFolder(t), "checksums.txt"))
	require.NoError(t, err)
	sum, name, _ := strings.Cut(strings.TrimSpace(string(sums)), "  ")
	archive, dir := filepath.Join(distFolder(t), name), t.TempDir()
	content, err := os.ReadFile(archive)
	require.NoError(t, err)
	require.Equal(t, sum, fmt.Sprintf("%x", sha256.Sum256(content)))

	succeeds(t, exec.Command("tar", "-xzf", archive, "--strip-components=1", "-C", dir))
	for _, file := range []string{"completions/_swarmkit", "completions/swarmkit.fish", "dashboards/grafana/cost.json", "collector-config/jaeger.yaml"} {
		require.FileExists(t, filepath.Join(dir, file))
	}
	require.Contains(t, succeeds(t, exec.Command("bash", "-c", `source "$0" && complete -p swarmkit`, filepath.Join(dir, "completions/swarmkit.bash"))), "swarmkit")
	s := doesTheMainJob(t, filepath.Join(dir, "swarmkit"))
	require.Contains(t, name, "_"+strings.Fields(s.w.run("version"))[1]+"_")
}

// publish commits the working tree to a new repository. It returns the commit, and the environment
// in which the go command takes this module from there and nowhere else.
func publish(t *testing.T) (commit string, env []string) {
	repository := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false",
			"--git-dir", repository, "--work-tree", "."}, args...)...)
		cmd.Dir = inRepository(t, ".")
		return strings.TrimSpace(succeeds(t, cmd))
	}
	succeeds(t, exec.Command("git", "init", "--quiet", "--bare", "--initial-branch=main", repository))
	git("add", "--all")
	git("commit", "--quiet", "--message", "The working tree")
	commit = git("rev-parse", "HEAD")

	// No one will ask for this version again.
	cache := strings.TrimSpace(succeeds(t, exec.Command("go", "env", "GOMODCACHE")))
	t.Cleanup(func() {
		for _, pattern := range []string{module + "@*" + commit[:12], "cache/download/" + module + "/@v/*" + commit[:12] + ".*"} {
			paths, _ := filepath.Glob(filepath.Join(cache, pattern))
			for _, path := range paths {
				require.NoError(t, os.RemoveAll(path))
			}
		}
	})
	// -trimpath shares the build cache with `make dist`.
	return commit, []string{
		"GOPRIVATE=" + filepath.Dir(module), "GOFLAGS=-trimpath -modcacherw", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
}

func TestDistributedModuleInstallsAndImports(t *testing.T) {
	t.Parallel()
	distFolder(t)
	commit, env := publish(t)
	user := &workspace{t: t, dir: t.TempDir()}
	user.env = append(env, "GOBIN="+user.dir)
	succeeds(t, user.program("go", "install", "-ldflags=-s -w", module+"/cmd/swarmkit@"+commit))
	s := doesTheMainJob(t, filepath.Join(user.dir, "swarmkit"))
	require.Contains(t, s.w.run("version"), commit[:12])

	user.env = append(env, "CGO_ENABLED=0")
	user.write("main.go", repositoryFile(t, "examples/go-agent/main.go"))
	for _, command := range []string{"mod init example.com/agent", "get " + module + "/runtime@" + commit, "build -mod=mod -o agent . ", "build -mod=mod " + module + "/runtime/..."} {
		succeeds(t, user.program("go", strings.Fields(command)...))
	}
	require.NotRegexp(t, `duckdb|go\.opentelemetry\.io/collector`, succeeds(t, user.program("go", "version", "-m", "agent")))
	before := len(s.w.runs())
	succeeds(t, s.w.program(filepath.Join(user.dir, "agent")))
	require.Greater(t, len(s.w.runs()), before)
}

func TestDistributedCollectorStoresAndForwards(t *testing.T) {
	t.Parallel()
	collector := builtCollector(t)
	storesAndForwardsToJaeger(t, collector)
	succeeds(t, newWorkspace(t, "").program(collector, "validate", "--config", inRepository(t, "collector-config/tempo.yaml")))
}

func TestDistributedCollectorInFrontQueuesEverythingAndSamplesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	collector, w, backEnd := builtCollector(t), newWorkspace(t, ""), startTempoDouble(t)
	token := w.json("token", "create", "collector", "--may", "write")[0].Get("token").Str
	s := &server{w: w, otlpGRPC: freeAddress(t), otlpHTTP: freeAddress(t), http: freeAddress(t), args: []string{"--require-token"}}

	front, address := newWorkspace(t, ""), freeAddress(t)
	front.env = []string{
		"OTLP_GRPC=" + freeAddress(t), "OTLP_HTTP=" + address, "QUEUE_DIR=" + filepath.Join(front.dir, "queue"),
		"SWARMKIT_ENDPOINT=http://" + s.otlpGRPC, "SWARMKIT_TOKEN=" + token, "BACKEND_ENDPOINT=" + backEnd.url,
		"SWARMKIT_INSECURE=true", "BACKEND_INSECURE=true",
	}
	startFront := func() *process {
		p := start(t, front.program(collector, "--config", inRepository(t, "collector-config/existing-collector.yaml"), "--set", "service.telemetry.metrics.level=none"))
		eventually(t, "the collector", func() bool {
			require.True(t, p.running(), p.stderr.String())
			return strings.Contains(p.stderr.String(), "Everything is ready")
		})
		return p
	}

	p := startFront()
	const traces = 100
	for i := range traces {
		id := sha256.Sum256(fmt.Append(nil, i))
		status, answer := request(http.MethodPost, "http://"+address+"/v1/traces", fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{
			"traceId":"%x","spanId":"%x","name":"invoke_agent a","startTimeUnixNano":"1790000000000000000","endTimeUnixNano":"1790000001000000000",
			"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}}]}]}]}]}`, id[:16], id[16:24]), "Content-Type", "application/json")
		require.Equal(t, http.StatusOK, status, answer)
	}
	eventually(t, "a sampled trace", func() bool { return backEnd.traces() > 0 })
	p.kill() // swarmkit has not been up yet

	s.restart()
	startFront()
	eventually(t, "every trace in the log", func() bool { return len(w.runs()) == traces })
	require.Less(t, backEnd.traces(), traces/2)
}
