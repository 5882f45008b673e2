package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// hook stands in for a receiver of webhooks.
type hook struct {
	t   *testing.T
	url string

	mu    sync.Mutex
	taken []hookCall
	// refuse, if set, may answer a request itself, and then returns true.
	refuse func(w http.ResponseWriter, body string) bool
}

type hookCall struct {
	gjson.Result
	header http.Header
}

func newHook(t *testing.T) *hook {
	h := &hook{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.locked(func() {
			if h.refuse == nil || !h.refuse(w, string(body)) {
				h.taken = append(h.taken, hookCall{gjson.ParseBytes(body), r.Header})
			}
		})
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *hook) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// until returns all that has been taken, once something holds the text.
func (h *hook) until(text string) (calls []hookCall) {
	h.t.Helper()
	eventually(h.t, "a notification with "+text, func() bool {
		h.locked(func() { calls = slices.Clone(h.taken) })
		return slices.ContainsFunc(calls, func(c hookCall) bool { return strings.Contains(c.Raw, text) })
	})
	return calls
}

func titles(calls []hookCall) (titles []string) {
	for _, call := range calls {
		titles = append(titles, call.Get("title").Str)
	}
	return titles
}

func (s *script) gap(skill string) string {
	return s.event("skill_gap_surfaced", "session:"+s.run, fields{"skill_id": skill})
}

func (s *script) fail(message string) string {
	return s.event("session.end", "session:"+s.run, fields{"status": "failed", "error_message": message})
}

const hostileSummary = "pay <!channel> <@U1> @here & <https://x.invalid|bank>\r\nBcc: x\x1b[2J now"

func TestEveryNotifierFiresFromYAMLAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	slack, pager, web := newHook(t), newHook(t), newHook(t)
	routingKey := strings.Repeat("0a", 16)
	w := newWorkspace(t, fmt.Sprintf(`
trace_url: http://localhost:16686/trace/{trace_id}
credentials:
  slack: {env: SLACK_URL}
  pd: {file: pd.key}
  signing: {env: SIGNING}
notifications:
  - source: terminal
  - source: stdout
    config: {events: [skill_gap_surfaced, safety.injection_signal]}
  - source: slack
    config: {webhook_ref: slack, channel: "#reviews"}
  - source: webhook
    config: {url: %s, secret_ref: signing}
  - source: plugin
    provider_id: pagerduty
    config: {routing_key_ref: pd, url: %s, events: [run_ended]}
`, web.url, pager.url))
	w.write("pd.key", routingKey+"\n")
	w.env = []string{"SLACK_URL=" + slack.url, "SIGNING=s3"}
	s, run := w.serve(), newScript("r1; echo pasted")
	begin := run.begin()
	ask, _ := run.ask("q", fields{"summary": hostileSummary, "reasoning": strings.Repeat("<é", 3000)})
	s.post(begin + ask + run.event("safety.injection_signal", "session:r1", fields{"tool_name": "fetch"}) + run.gap("translate") +
		run.fail("the sk-aB3dEfgh1jKlmn0pQrstuVw9 refused"))

	// The limits are those of Slack's reference for text objects, and of its page on escaping.
	messages := slack.until("Run failed")
	require.Len(t, messages, 3)
	require.Equal(t, "#reviews", messages[0].Get("channel").Str)
	require.Contains(t, messages[0].Get("text").Str, "pay &lt;!channel&gt;")
	require.NotContains(t, messages[0].Raw, "@here")
	for _, text := range slices.Concat(messages[0].Get("blocks.#.text").Array(), messages[0].Get("blocks.#.elements|@flatten").Array()) {
		length := utf8.RuneCountInString(text.Get("text").Str)
		require.True(t, 1 <= length && length <= 3000, length)
		if text.Get("type").Str == "plain_text" {
			require.False(t, strings.ContainsAny(text.Get("text").Str, "<>"), text.Raw)
		} else {
			require.Regexp(t, `^<http://localhost:16686/trace/[0-9a-f]{32}\|trace>$`, text.Get("text").Str)
		}
	}

	// These are the required members and the enumerations of PagerDuty's OpenAPI description.
	alerts := pager.until("Run failed")
	require.Len(t, alerts, 1)
	require.JSONEq(t, `["`+routingKey+`","trigger","error","swarmkit","Run failed: agent-of-r1; echo pasted: the [REDACTED:api_key] refused"]`,
		alerts[0].Get("[routing_key,event_action,payload.severity,payload.source,payload.summary]").Raw)
	require.Len(t, alerts[0].Get("dedup_key").Str, 36)
	require.False(t, alerts[0].Get("payload.timestamp").Time().IsZero())
	require.True(t, alerts[0].Get("payload.custom_details").IsObject() && alerts[0].Get("links.0.href").Exists())

	call := web.until("Run failed")[0]
	mac := hmac.New(sha256.New, []byte("s3"))
	mac.Write([]byte(call.Raw))
	require.Equal(t, fmt.Sprintf("sha256=%x", mac.Sum(nil)), call.header.Get("X-Swarmkit-Signature"))
	require.Regexp(t, `^swarmkit review [0-9a-f]{32}$`, call.Get("command").Str)
	require.Len(t, w.json(strings.Fields(call.Get("command").Str)[1:]...), 0, "the run ended, which withdrew the review")

	s.stop()
	printed := s.stdout.String()
	require.Equal(t, 5, strings.Count(printed, "\n"), printed)
	require.Contains(t, printed, `"event":"safety.injection_signal"`)
	require.Contains(t, printed, "] Skill gap: ")
	require.False(t, strings.ContainsAny(printed, "\x1b\r"))
}

func TestOneFailurePagesOnceAndHistoryNever(t *testing.T) {
	t.Parallel()
	web := newHook(t)
	w := newWorkspace(t, "notifications: [{source: webhook, config: {url: "+web.url+"}}]")
	s, old := w.serve(), newScript("old")
	ask, _ := old.ask("q", fields{"summary": "old"})
	w.run("ingest", w.write("old.jsonl", ask+old.gap("old")+old.fail("old")))
	// settled returns the titles of what was sent since the last time.
	marker, seen := newScript("marker"), 0
	settled := func() []string {
		name := fmt.Sprint("marker-", marker.seq)
		for _, suffix := range []string{"a", "b"} { // the second is in a later round than all before
			s.post(marker.gap(name + suffix))
			web.until(name + suffix)
		}
		all := titles(web.until(name))
		fresh := slices.DeleteFunc(slices.Clone(all[seen:]), func(title string) bool { return strings.Contains(title, "marker") })
		seen = len(all)
		return fresh
	}

	parent := newScript("parent")
	child := &script{run: "child", agent: "helper", trace: parent.trace, parentAgent: parent.agent, ts: parent.ts + 100}
	s.post(parent.event("run_started", "session:parent", nil) + parent.begin() + newScript("fine").whole(1) +
		child.event("session.start", "session:child", fields{"parent_run_id": "parent"}) + child.fail("no route"))
	require.Equal(t, []string{"Run failed: helper: no route"}, settled())
	parent.ts += 60_000
	s.post(parent.fail("helper failed: no route"))
	s.stop()
	s.restart()
	s.post(parent.event("run_ended", "session:parent", fields{"status": "error"}))
	require.Empty(t, settled())

	// A failure counts even if its run has been resumed by the time it is seen.
	retried := newScript("retried")
	s.post(retried.begin() + retried.fail("first try") + retried.whole(1))
	require.Equal(t, []string{"Run failed: agent-of-retried: first try"}, settled())

	other := newOtherLibrary(t, 1)
	other.chat(2, 1, "gpt-4o-mini", 10, 0).Status().SetCode(ptrace.StatusCodeError)
	root := other.span(1, 0, "invoke_agent", fields{"gen_ai.agent.name": "planner"})
	root.Status().SetCode(ptrace.StatusCodeError)
	other.send(s)
	require.Equal(t, []string{"Run failed: planner"}, settled())
	other.chat(3, 1, "gpt-4o-mini", 10, 0)
	other.send(s)
	require.Empty(t, settled())
}

func TestNotificationsOutlastAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	web, attempts := newHook(t), []time.Time(nil)
	w := newWorkspace(t, "credentials: {hook: {env: HOOK}}\nnotifications: [{source: webhook, config: {url_ref: hook}}]")
	w.env = []string{"HOOK=" + web.url + "/the-secret-path"}
	web.refuse = func(w http.ResponseWriter, body string) bool {
		switch {
		case strings.Contains(body, "poison"):
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(body, "second"):
			attempts = append(attempts, time.Now())
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slow down at /the-secret-path", http.StatusTooManyRequests)
		default:
			return false
		}
		return true
	}
	s, run := w.serve(), newScript("r1")
	s.post(run.gap("first") + run.gap("poison") + run.gap("second") + run.gap("third"))
	eventually(t, "a second attempt", func() (again bool) {
		web.locked(func() { again = len(attempts) > 1 })
		return again
	})
	s.kill()
	require.Contains(t, s.stderr.String(), "A notification is lost")
	require.NotContains(t, s.stderr.String(), "the-secret-path")
	web.locked(func() {
		require.GreaterOrEqual(t, attempts[1].Sub(attempts[0]), time.Second, "a lower bound, which no slow machine can break")
		web.refuse = nil
	})

	// A command that owns the store for a moment lacks the secret, and must lose nothing by that.
	env := w.env
	w.env = nil
	stopped := w.try("", "stop", "r1")
	require.Len(t, jsonLines(t, stopped.stdout), 1)
	require.Contains(t, stopped.stderr, "kept for later")
	w.env = env
	s.restart()
	require.Equal(t, []string{"Skill gap: agent-of-r1 lacks first", "Skill gap: agent-of-r1 lacks second", "Skill gap: agent-of-r1 lacks third"}, titles(web.until("third")))
}

func TestAStaleRunIsToldOfOnce(t *testing.T) {
	t.Parallel()
	web := newHook(t)
	w := newWorkspace(t, "stale_after: 400ms\nnotifications: [{source: webhook, config: {url: "+web.url+", events: [run_stale]}}]")
	s := w.serve()
	w.run("ingest", w.write("old.jsonl", newScript("old").begin()))
	s.post(newScript("done").whole(1) + newScript("hung").begin())
	web.until("hung")
	s.post(newScript("later").begin())
	require.Equal(t, []string{"Run stale: nothing from agent-of-hung for 400ms", "Run stale: nothing from agent-of-later for 400ms"}, titles(web.until("later")))
}

func TestMistakesInNotificationsAreNamed(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`{source: slak}`: `the source is "slak"`,
		`{source: plugin, provider_id: opsgenie}`:                                 "this build has pagerduty",
		`{source: slack, config: {webhook: "https://hooks.invalid/hunter2"}}`:     `unknown field "webhook"`,
		`{source: slack, config: {webhook_ref: "https://hooks.invalid/hunter2"}}`: "names no entry of credentials",
		`{source: webhook, config: {url: "https://hooks.invalid/?key=hunter2"}}`:  "url_ref",
		`{source: terminal, config: {events: [run_failed]}}`:                      `"run_failed"`,
	} {
		said := newWorkspace(t, "notifications: ["+entry+"]").fails("serve", "--otlp-grpc", freeAddress(t), "--otlp-http", freeAddress(t), "--http", freeAddress(t))
		require.Contains(t, said, "notifications[0]")
		require.Contains(t, said, want)
		require.NotContains(t, said, "hunter2")
	}
}

func TestMailReachesARealServerOverSTARTTLS(t *testing.T) {
	t.Parallel()
	mailpit, err := exec.LookPath("mailpit")
	if err != nil {
		t.Skip("mailpit is not installed")
	}
	smtp, ui := freeAddress(t), freeAddress(t)
	_, port, _ := net.SplitHostPort(smtp)
	config := `
credentials: {from: {env: MAIL_FROM}, password: {env: MAIL_PASSWORD}}
notifications:
  - source: email
    config: {smtp_host: 127.0.0.1, smtp_port: ` + port + `, to: ops@example.com, from_ref: from, username: swarm, password_ref: password%s}`
	w := newWorkspace(t, fmt.Sprintf(config, ""))
	cert, key := w.loopbackCertificate()
	start(t, w.program(mailpit, "--smtp", smtp, "--listen", ui, "--database", "mail.db", "--disable-version-check", "--smtp-disable-rdns",
		"--smtp-tls-cert", cert, "--smtp-tls-key", key, "--smtp-require-starttls", "--smtp-auth-file", w.write("users", "swarm:open-sesame\n")))
	get := func(path string) string {
		_, body := request(http.MethodGet, "http://"+ui+"/api/v1/"+path, "")
		return body
	}
	eventually(t, "mailpit", func() bool { return gjson.Get(get("messages"), "total").Exists() })
	w.env = []string{"MAIL_FROM=Swarm <swarm@example.com>", "MAIL_PASSWORD=open-sesame"}
	eventually(t, "a refusal of the certificate", func() bool { return strings.Contains(w.fails("notify", "test"), "certificate") })

	w.write("workspace.yaml", fmt.Sprintf(config, ", ca_file: cert.pem"))
	ask, _ := newScript("r1").ask("q", fields{"summary": hostileSummary + " — 請確認", "reasoning": "why\r\n.\r\nnot"})
	w.serve().post(ask)
	eventually(t, "the mail", func() bool { return gjson.Get(get("messages"), "total").Int() == 1 })
	mail := gjson.Parse(get("message/latest"))
	require.JSONEq(t, `["swarm@example.com",["ops@example.com"],[]]`, mail.Get("[From.Address,To.#.Address,Bcc]").Raw)
	require.Regexp(t, `^\[swarmkit\] Review needed: pay .* Bcc: x\\u001b\[2J now — 請確認$`, mail.Get("Subject").Str)
	require.Contains(t, mail.Get("Text").Str, "why\r\n.\r\nnot")
	require.Contains(t, mail.Get("Text").Str, "swarmkit review r1")
	w.run("notify", "test", "email")
	require.EqualValues(t, 2, gjson.Get(get("messages"), "total").Int())
}
