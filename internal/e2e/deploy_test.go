package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/pgtest"
)

func TestComposeFileIsValidAndSafe(t *testing.T) {
	t.Parallel()
	for profiles, count := range map[string]int{"": 5, "tempo,postgres": 7} {
		cmd := exec.Command(installed(t, "docker-compose"), "--file", inRepository(t, "docker-compose.yml"), "config", "--format", "json")
		cmd.Env = append(os.Environ(), "COMPOSE_PROFILES="+profiles)
		config := succeeds(t, cmd)
		require.True(t, gjson.Valid(config), "it warned: %.300s", config)
		services := gjson.Get(config, "services").Map()
		require.Len(t, services, count)
		require.Equal(t, profiles, services["swarmkit"].Get("environment.PROFILES").Str)
		for name, service := range services {
			if !service.Get("build").Exists() {
				require.Regexp(t, `:(v?\d+\.\d+|bookworm-slim)`, service.Get("image").Str, name)
			}
			for _, port := range service.Get("ports").Array() {
				require.Equal(t, "127.0.0.1", port.Get("host_ip").Str, name)
			}
			for variable := range service.Get("environment").Map() {
				require.NotRegexp(t, `(PASSWORD|TOKEN|SECRET)$`, variable, name)
			}
			for _, source := range service.Get(`volumes.#(type=="bind")#.source`).Array() {
				_, err := os.Stat(source.Str)
				require.NoError(t, err, name)
			}
		}
	}
}

// composed runs the scripts of docker-compose.yml as its containers would, but on loopback.
type composed struct {
	*server
	secrets string
}

func newComposed(t *testing.T) *composed {
	w := newWorkspace(t, repositoryFile(t, "deploy/compose/workspace.yaml"))
	c := &composed{&server{w: w, otlpGRPC: freeAddress(t), otlpHTTP: freeAddress(t), http: freeAddress(t)}, t.TempDir()}
	require.NoError(t, os.Symlink(filepath.Join(c.secrets, "swarmkit"), filepath.Join(w.dir, "secrets")))
	bin := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(bin, "swarmkit")))
	w.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "JAEGER_URL=http://" + freeAddress(t), "FLEET_CONFIG=" + inRepository(t, "collector-config/fleet.yaml")}
	c.makeSecrets()
	return c
}

func (c *composed) makeSecrets() {
	succeeds(c.w.t, c.w.program("sh", inRepository(c.w.t, "deploy/compose/secrets.sh"), c.secrets))
}

func (c *composed) secret(name string) string {
	text, err := os.ReadFile(filepath.Join(c.secrets, name))
	require.NoError(c.w.t, err)
	return string(text)
}

// up returns once the image's health check passes or the script has ended.
func (c *composed) up(env []string, args ...string) {
	cmd := c.w.program("sh", append([]string{inRepository(c.w.t, "deploy/compose/start.sh"), "--otlp-grpc", c.otlpGRPC, "--otlp-http", c.otlpHTTP, "--http", c.http}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	c.process = start(c.w.t, cmd)
	eventually(c.t, "the health check", func() bool { return !c.running() || c.w.try("", "doctor", "--health").status == 0 })
}

// postWith sends contract JSON with a token, and returns the status.
func (s *server) postWith(token, events string) int {
	status, _ := request(http.MethodPost, "http://"+s.http+"/v1/events", events, "Content-Type", "application/x-ndjson", "Authorization", "Bearer "+token)
	return status
}

func TestComposeStartsWithSecretsOfItsOwn(t *testing.T) {
	t.Parallel()
	c := newComposed(t)
	agents := c.secret("swarmkit/agents")
	require.Len(t, agents, 64)
	require.NotEqual(t, agents, newComposed(t).secret("swarmkit/agents"))
	c.makeSecrets()
	require.Equal(t, agents, c.secret("swarmkit/agents"))

	tempo := startTempoDouble(t)
	c.up([]string{"PROFILES=tempo", "TEMPO_URL=" + tempo.url}, "--require-token")
	require.Equal(t, http.StatusOK, c.postWith(agents, newScript("a").whole(1)), c.stderr.String())
	eventually(t, "the trace", func() bool { return tempo.traces() == 1 })
	for token, want := range map[string]int{"": http.StatusUnauthorized, agents: http.StatusForbidden, c.secret("prometheus/token"): http.StatusOK} {
		status, _ := request(http.MethodGet, "http://"+c.http+"/metrics", "", "Authorization", "Bearer "+token)
		require.Equal(t, want, status)
	}
	require.Contains(t, c.w.try("", "doctor").stdout, "refused for want of a token")
	c.stop()

	c.up([]string{"PROFILES=postgres", "POSTGRES_ADDRESS=" + freeAddress(t)})
	require.NotZero(t, c.wait())
	require.Contains(t, c.stderr.String(), "The log is in duckdb")

	prometheus := &workspace{t: t, dir: t.TempDir()}
	prometheus.write("alerts.yaml", repositoryFile(t, "dashboards/prometheus/alerts.yaml"))
	prometheus.write("secrets/token", c.secret("prometheus/token"))
	succeeds(t, exec.Command(installed(t, "promtool"), "check", "config", prometheus.write("prometheus.yaml", repositoryFile(t, "deploy/compose/prometheus.yaml"))))
}

func TestComposeKeepsTheLogInPostgresWithThatProfile(t *testing.T) {
	t.Parallel()
	cluster, c := pgtest.Start(t), newComposed(t)
	require.NoError(t, cluster.Exec("CREATE DATABASE swarmkit"))
	require.NoError(t, cluster.Exec("ALTER ROLE swarmkit PASSWORD '"+c.secret("postgres/password")+"'"))
	address, err := url.Parse(cluster.URL())
	require.NoError(t, err)
	c.up([]string{"PROFILES=postgres", "POSTGRES_ADDRESS=" + address.Host})
	require.Equal(t, http.StatusOK, c.postWith(c.secret("swarmkit/agents"), newScript("a").whole(1)), c.stderr.String())
	require.Contains(t, c.w.try("", "doctor").stdout, "the postgres log has")
	require.Contains(t, c.w.runs(), "a")
}

func TestKubernetesWorkspaceServesAndDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	objects := map[string]gjson.Result{}
	for document := range strings.SplitSeq(repositoryFile(t, "deploy/kubernetes/swarmkit.yaml"), "\n---\n") {
		text, err := yaml.YAMLToJSON([]byte(document))
		require.NoError(t, err)
		objects[gjson.GetBytes(text, "kind").Str] = gjson.ParseBytes(text)
	}
	require.EqualValues(t, 1, objects["StatefulSet"].Get("spec.replicas").Int())
	container := objects["StatefulSet"].Get("spec.template.spec.containers.0")
	require.Contains(t, repositoryFile(t, "Dockerfile"), "SWARMKIT_WORKSPACE="+container.Get(`volumeMounts.#(name=="workspace").mountPath`).Str+"\n")

	w, token, backEnd := newWorkspace(t, objects["ConfigMap"].Get(`data.workspace\.yaml`).Str), strings.Repeat("a", 64), startTempoDouble(t)
	w.env = []string{"AGENTS_TOKEN=" + token, "PROMETHEUS_TOKEN=" + strings.Repeat("b", 64)}
	s := w.serve("--require-token", "--forward", backEnd.url)
	for _, probe := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
		status, _ := request(http.MethodGet, "http://"+s.http+container.Get(probe+".httpGet.path").Str, "")
		require.Equal(t, http.StatusOK, status, probe)
	}

	var acknowledged sync.Map
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := range 100 {
				run := fmt.Sprintf("run-%d-%d", sender, i)
				if s.postWith(token, newScript(run).whole(2)) != http.StatusOK {
					return
				}
				if acknowledged.Store(run, true); sender == 0 && i == 5 {
					_ = s.cmd.Process.Signal(syscall.SIGTERM) // wait reports what came of it
				}
			}
		})
	}
	senders.Wait()
	require.Zero(t, s.wait(), s.stderr.String())
	runs := w.runs()
	for run := range acknowledged.Range {
		require.Equal(t, "completed", runs[run.(string)].Get("status").Str, run)
	}
	require.Equal(t, len(runs), backEnd.traces(), "every run is forwarded before the exit")
}
