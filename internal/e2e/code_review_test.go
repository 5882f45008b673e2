package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/model/modeltest"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
)

const codeReviewDir = "../../examples/code-review"

// codeReviewWorkspace is a copy of the example, without any state that someone's runs left there.
func codeReviewWorkspace(t *testing.T) *workspace {
	w := &workspace{t: t, dir: t.TempDir()}
	for _, name := range []string{"workspace.yaml", "code-review-swarm.yaml", "script.yaml", "pr-diff.json"} {
		text, err := os.ReadFile(filepath.Join(codeReviewDir, name))
		require.NoError(t, err)
		w.write(name, string(text))
	}
	require.NoError(t, os.CopyFS(filepath.Join(w.dir, "repo"), os.DirFS(codeReviewDir+"/repo")))
	return w
}

func TestTheWorkedExampleWaitsForAPersonAndGoesOn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer []string
		want   string
	}{
		"approved": {[]string{"approve"}, "can be merged"},
		"rejected": {[]string{"reject"}, "cannot be merged"},
		"edited":   {[]string{"edit", "--patch", `[{"op":"replace","path":"/verdict","value":"pass"}]`}, "can be merged"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := codeReviewWorkspace(t)
			p := w.start("run", "code-review-swarm.yaml", "--input", "@pr-diff.json", "--pretty")
			id := p.runID()
			review := w.pendingID()
			require.Contains(t, p.stderr.String(), "scripted")
			w.run(append(append([]string{"review"}, c.answer...), review)...)
			require.Zero(t, p.wait(), p.stderr.String())
			for _, line := range []string{
				"engineering-leader → code-reviewer: assigning", "code-reviewer: running skill 'code-quality-review'",
				"code-reviewer: verdict=needs-review confidence=0.62", "hitl requested: see `swarmkit review " + id[:8], c.want,
			} {
				require.Contains(t, p.stdout.String(), line)
			}
			why := w.json("why", id)
			require.Subset(t, column(why, "kind"), []string{"verdict", "approval", "outcome"})
			require.Contains(t, column(why, "verdict"), "needs-review")
			require.Subset(t, []string{"scripted"}, column(w.payloadsOf(id, "llm.call.end"), "model"))
			require.Contains(t, w.run("ask", "--run", id, "what's costing the most?"), "code-quality-review")
		})
	}
}

func TestTheWorkedExampleUsesAModelWhenThereIsOne(t *testing.T) {
	t.Parallel()
	w := codeReviewWorkspace(t)
	script, err := scripted.Load(filepath.Join(w.dir, "script.yaml"))
	require.NoError(t, err)
	// A server is not told which agent asks, but it sees the prompt.
	prompts := map[string]string{"engineering-leader": "You lead", "code-reviewer": "You review a pull request's design", "security-reviewer": "You review a pull request's security"}
	for i := range script {
		if when := &script[i].When; prompts[when.Agent] != "" {
			when.Agent, when.System = "", prompts[when.Agent]
		}
	}
	server := modeltest.Ollama(t, script)
	w.env = server.Env()
	require.Equal(t, 3, w.try("", "run", "code-review-swarm.yaml", "--input", "@pr-diff.json", "--scripted", "--no-wait").status)
	require.Zero(t, server.Counts().Requests)
	w.run("review", "reject", w.pendingID())

	// Killed while it waits, approved meanwhile, and resumed.
	p := w.start("run", "code-review-swarm.yaml", "--input", "@pr-diff.json")
	id, review := p.runID(), w.pendingID()
	eventually(t, "the other reviewer", func() bool { return len(w.payloadsOf(id, "session.end")) == 1 })
	p.kill()
	w.run("review", "approve", review)
	require.Contains(t, swarmResult(t, w.run("run", "--resume", id)).Get("output").Str, "can be merged")
	require.NotContains(t, p.stderr.String(), "scripted")
	require.Equal(t, 10, server.Counts().Requests)
	require.Equal(t, server.Counts().Usage.Input, w.runs()[id].Get("total_tokens_in").Int())
}

func TestARunThatEndsToWaitIsNoFailureAndItsTotalsCoverBothExecutions(t *testing.T) {
	t.Parallel()
	w := codeReviewWorkspace(t)
	r := w.try("", "run", "code-review-swarm.yaml", "--input", "@pr-diff.json", "--no-wait")
	require.Equal(t, 3, r.status, r.stderr)
	id := swarmResult(t, r.stdout).Get("run_id").Str
	require.NotContains(t, r.stdout, "failed")
	require.NotContains(t, r.stdout, "synthesis")
	w.run("review", "approve", w.pendingID())
	require.NotContains(t, w.run("run", "--resume", id, "--pretty"), "hitl requested")
	run := w.runs()[id]
	require.EqualValues(t, 1, run.Get("tool_calls").Int())
	require.InDelta(t, run.Get("total_cost_usd").Num, w.payloadsOf(id, "run_ended")[1].Get("total_cost_usd").Num, 1e-9)
}

func TestTheDemoRunsUnattendedAndSpendsNoKey(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	server := modeltest.Anthropic(t, scripted.Script{{Text: "paid for"}})
	w.env = append(server.Env(), "TMPDIR="+w.dir)
	demo, err := filepath.Abs(codeReviewDir + "/demo.sh")
	require.NoError(t, err)
	output, err := w.program(demo, binary).CombinedOutput()
	require.NoError(t, err, string(output))
	for _, want := range []string{"needs-review", "can be merged", "$ swarmkit why", "$ swarmkit ask", "SWARMKIT_WORKSPACE=" + w.dir} {
		require.Contains(t, string(output), want)
	}
	require.Zero(t, server.Counts().Requests)
}
