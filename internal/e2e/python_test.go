package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// python starts Python in examples/python, or skips the test.
func (w *workspace) python(args ...string) *process {
	path, err := exec.LookPath("python3")
	if err != nil {
		w.t.Skip("python3 is not installed")
	}
	cmd := w.program(path, append([]string{"-B"}, args...)...)
	cmd.Dir = filepath.Join("..", "..", "examples", "python")
	return start(w.t, cmd)
}

func TestPythonClientPassesItsOwnTests(t *testing.T) {
	t.Parallel()
	tests := newWorkspace(t, "").python("-m", "unittest")
	require.Zero(t, tests.wait(), tests.stderr.String())
}

func TestPythonClientRetriesUntilTheServerIsBackAndFlushesAtExit(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	s.kill()
	const turns = 1500 // several requests' worth
	script := newScript("py")
	events := script.whole(turns) + strings.Replace(script.event("odd", "session:py", fields{"score": 0.125}), "0.125", "NaN", 1)
	path := w.write("events.jsonl", events)
	client := w.python("replay.py", "http://"+s.http, path, path)
	eventually(t, "a first try", func() bool { return strings.Contains(client.stderr.String(), "will retry") })
	s.restart()
	require.Zero(t, client.wait(), client.stderr.String())
	require.NotContains(t, client.stderr.String(), "lost")
	require.JSONEq(t, fmt.Sprintf(`["replay","completed",%d,%d]`, strings.Count(events, "\n"), 100*turns),
		w.runs()["py"].Get("[service,status,events,tokens_in]").Raw)
}

func TestPythonClientShipsTheProtocoreCorpus(t *testing.T) {
	t.Parallel()
	recordings := protocore(t)
	w := newWorkspace(t, "")
	args := []string{"replay.py", "http://" + w.serve().http}
	for i, r := range recordings {
		args = append(args, w.write(fmt.Sprint(i, ".jsonl"), r.text))
	}
	client := w.python(args...)
	require.Zero(t, client.wait(), client.stderr.String())
	require.Empty(t, client.stderr.String())
	requireTrueAnswers(t, w, recordings)
}
