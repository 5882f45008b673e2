package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// pane is a command in a real terminal: a tmux server of the test's own.
type pane struct {
	w      *workspace
	socket string
}

func (w *workspace) inTerminal(args ...string) *pane {
	if _, err := exec.LookPath("tmux"); err != nil {
		w.t.Skip("tmux is not installed")
	}
	dir, err := os.MkdirTemp("", "tmux") // the workspace's path may be too long for a socket
	require.NoError(w.t, err)
	p := &pane{w, filepath.Join(dir, "socket")}
	w.t.Cleanup(func() {
		_ = exec.Command("tmux", "-S", p.socket, "kill-server").Run()
		_ = os.RemoveAll(dir)
	})
	p.tmux(append([]string{"-u", "-f", os.DevNull, "new-session", "-d", "-x", "100", "-y", "24", "sh", "-c", `"$@"; echo "exit $?"; sleep 600`, "sh", binary}, args...)...)
	return p
}

func (p *pane) tmux(args ...string) string {
	output, err := p.w.program("tmux", append([]string{"-S", p.socket}, args...)...).Output()
	require.NoError(p.w.t, err)
	return string(output)
}

// shows waits for a text, and returns the screen.
func (p *pane) shows(text string) string { return p.pressUntil("", text) }

// pressUntil presses a key until the screen has a text.
func (p *pane) pressUntil(key, text string) (screen string) {
	p.w.t.Helper()
	defer func() {
		if p.w.t.Failed() {
			p.w.t.Log(screen)
		}
	}()
	eventually(p.w.t, "the screen to show "+text, func() bool {
		if screen = p.tmux("capture-pane", "-p", "-J"); strings.Contains(screen, text) {
			return true
		}
		require.NotContains(p.w.t, screen, "exit ")
		if key != "" {
			p.tmux("send-keys", key)
		}
		return false
	})
	return screen
}

func TestReviewsAreAnsweredInARealTerminal(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	agent := w.asker("review")
	agent.says("waiting")
	// The editor's first try is not JSON.
	w.env = []string{"VISUAL=sh " + w.write("edit.sh", `if [ -e tried ]; then echo '{"n": 2}'; else touch tried; echo '{"n":'; fi > "$1"`)}

	ui := w.inTerminal("review", "r1")
	screen := ui.shows("[a]pprove  [r]eject  [e]dit  [s]kip")
	for _, want := range []string{"pending review — refund for order 7", "needs-review (confidence 0.62)", "The amount is above the usual.", `"amount": 500`, "by clerk"} {
		require.Contains(t, screen, want)
	}
	ui.tmux("send-keys", "c", "fine", "Enter", "a")
	require.Contains(t, ui.shows("exit 0"), "approved — run resumed")
	require.Equal(t, "fine", agent.says("answer").Get("comment").Str)

	run := newScript("r2")
	long, _ := run.ask("long", fields{"summary": "one \x1b[2J\x1b]0;title\a", "subject": strings.Repeat("a line\n", 40) + "the last line"})
	changed, _ := run.ask("changed", fields{"summary": "pay 5"})
	editable, _ := run.ask("editable", fields{"summary": "count", "subject": fields{"n": 1}})
	s.post(long + changed)
	ui = w.inTerminal("review")
	screen = ui.shows("lines more")
	require.Contains(t, screen, `one \u001b[2J`)
	ui.pressUntil("NPage", "the last line")
	ui.tmux("send-keys", "s")

	// The agent asks for something else while the first is on the screen.
	ui.shows("pending review — pay 5")
	again, _ := run.ask("changed", fields{"summary": "pay 5000"})
	s.post(again)
	ui.tmux("send-keys", "r", "Enter")
	require.Contains(t, ui.shows("pending review — pay 5000"), "has asked again")
	s.post(editable)
	// However soon r comes, the a in the reason must not approve.
	ui.tmux("send-keys", "r")
	ui.shows("reason (optional)")
	ui.tmux("send-keys", "far too much", "Enter")

	ui.shows("pending review — count")
	ui.tmux("send-keys", "c", "Enter", "e")
	ui.shows("not JSON at line")
	ui.tmux("send-keys", "e")
	ui.shows("exit 0")
	answers := w.eventsNamed("r2", "hitl_resolved")
	require.Equal(t, []string{"rejected", "edited"}, column(answers, "payload.decision"))
	require.Equal(t, []string{"far too much", ""}, column(answers, "payload.comment"))
	require.JSONEq(t, `[{"op":"replace","path":"/n","value":2}]`, answers[1].Get("payload.patch").Raw)
	require.Equal(t, "long", w.pendingReview().Get("review_queue_id").Str)
}
