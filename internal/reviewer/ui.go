package reviewer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textinput"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/control"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

// readingTime is how long a review that has replaced another must be on the screen before a key can
// approve it, so that a key that bounces does not approve what nobody has read.
const readingTime = 400 * time.Millisecond

// Session is one pass through the queue.
type Session struct {
	*term.Streams
	// Reader serves the queries, and Writer the answers.
	Reader, Writer *api.Client
	// Run, if set, keeps to one run and its descendants.
	Run string
	Now func() time.Time
}

// Go shows the pending reviews one by one, until none is left or the person quits. It then prints
// what was decided.
func (s Session) Go(ctx context.Context) error {
	m := &model{Session: s, ctx: ctx, page: viewport.New(), comment: textinput.New(), seen: map[string]bool{}, busy: true}
	first := m.fetch()().(fetched)
	if first.err != nil {
		return first.err
	} else if first.review == nil {
		s.Remark("No review is pending.")
		return nil
	}
	m.show(first)
	m.shownAt = time.Time{}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler()).Run()
	m.dropDraft()
	for _, line := range m.done {
		s.Printf("%s\n", line)
	}
	return errors.Join(m.err, err)
}

type model struct {
	Session
	ctx           context.Context
	width, height int
	page          viewport.Model
	comment       textinput.Model

	// review is on the screen. It changes only after a key, never under the reader's eyes.
	review  *query.ReviewDetail
	shownAt time.Time
	left    int
	// seen holds the requests that have been answered or skipped.
	seen  map[string]bool
	draft *Draft
	// rejecting is set while the comment is typed for a rejection, and busy while a call is under way.
	rejecting, busy bool
	note            string
	done            []string
	err             error
}

type fetched struct {
	review *query.ReviewDetail
	left   int
	err    error
}

type answered struct {
	control.Answered
	err error
}

type edited struct{ err error }

func (m *model) Init() tea.Cmd { return nil }

// fetch reads the queue anew, since it changes while a person reads.
func (m *model) fetch() tea.Cmd {
	m.busy = true
	return func() tea.Msg {
		queue, err := query.Reviews.Call(m.ctx, m.Reader, query.ReviewsRequest{Run: m.Run})
		queue = slices.DeleteFunc(queue, func(r query.Review) bool { return m.seen[r.RunID+r.RequestEventID] })
		if err != nil || len(queue) == 0 {
			return fetched{err: err}
		}
		next := queue[max(slices.IndexFunc(queue, func(r query.Review) bool { return r.Listening }), 0)]
		review, err := query.ShowReview.Call(m.ctx, m.Reader, query.ReviewName{ID: next.RequestEventID, Run: next.RunID})
		return fetched{&review, len(queue), err}
	}
}

func (m *model) show(f fetched) {
	m.review, m.left, m.shownAt, m.busy = f.review, f.left, m.Now(), false
	m.comment.Reset()
	m.layOut()
	m.page.GotoTop()
}

func (m *model) layOut() {
	const footer, indent = 3, "    "
	m.page.SetWidth(m.width)
	m.page.SetHeight(max(m.height-footer, 1))
	m.comment.SetWidth(max(m.width-30, 10))
	var text strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(Describe(m.Streams, m.review, m.Now()), "\t", indent)) {
		if line = strings.TrimSuffix(line, "\n"); ansi.StringWidth(line) > m.width {
			line = strings.ReplaceAll(ansi.Wrap(line, max(m.width-len(indent), 20), ""), "\n", "\n"+indent)
		}
		text.WriteString(line + "\n")
	}
	m.page.SetContent(strings.TrimSuffix(text.String(), "\n"))
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.layOut()
	case fetched:
		if m.err = msg.err; msg.err != nil || msg.review == nil {
			return m, tea.Quit
		}
		m.show(msg)
	case answered:
		return m, m.settle(msg)
	case edited:
		return m, m.sendDraft(msg.err)
	case tea.KeyPressMsg:
		return m, m.press(msg)
	case tea.PasteMsg:
		if m.comment.Focused() {
			m.comment, _ = m.comment.Update(msg)
		}
	}
	return m, nil
}

func (m *model) press(key tea.KeyPressMsg) (cmd tea.Cmd) {
	name := key.String()
	early := m.Now().Sub(m.shownAt) < readingTime
	if early && key.Text != "" {
		m.shownAt = m.Now() // the rest of what was typed ahead is early too
	}
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case m.busy:
		return nil
	case m.comment.Focused():
		return m.typeComment(key)
	case name == "q":
		return tea.Quit
	case name == "s":
		m.note = ""
		return m.next()
	case !slices.Contains([]string{"a", "r", "e", "c"}, name):
		m.page, cmd = m.page.Update(key)
		return cmd
	case !m.review.Listening, early && (name == "a" || name == "e"):
		return nil
	case name == "a":
		return m.answer(control.AnswerRequest{Decision: semconv.DecisionApproved})
	case name == "e":
		return m.edit()
	}
	// A prompt opens even early, or the letters meant for it would count as keys.
	m.shownAt = time.Time{}
	if m.rejecting, m.comment.Prompt = name == "r", "comment: "; m.rejecting {
		m.comment.Prompt = "reason (optional): "
	}
	m.comment.Focus()
	return nil
}

func (m *model) typeComment(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "esc":
		m.comment.Blur()
		m.comment.Reset()
	case "enter":
		if m.comment.Blur(); m.rejecting {
			return m.answer(control.AnswerRequest{Decision: semconv.DecisionRejected})
		}
	default:
		m.comment, _ = m.comment.Update(key) // its commands only blink the cursor
	}
	return nil
}

func (m *model) next() tea.Cmd {
	m.dropDraft()
	m.seen[m.review.RunID+m.review.RequestEventID] = true
	return m.fetch()
}

func (m *model) answer(req control.AnswerRequest) tea.Cmd {
	m.busy, req.Comment = true, m.comment.Value()
	req.ReviewName = query.ReviewName{ID: m.review.RequestEventID, Run: m.review.RunID}
	return func() tea.Msg {
		result, err := control.Answer.Call(m.ctx, m.Writer, req)
		return answered{result, err}
	}
}

func (m *model) settle(a answered) tea.Cmd {
	what := term.Fit(m.review.Summary, 60) + ": "
	switch {
	case a.err == nil:
		m.note = what + m.Paint(term.Green, Outcome(&a.Answered))
	case api.HasStatus(a.err, http.StatusConflict): // someone or something else came first
		m.note = what + m.Paint(term.Yellow, term.Line(a.err.Error()))
	default:
		m.fail(a.err)
		return nil
	}
	m.done = append(m.done, m.note)
	return m.next()
}

// fail leaves the review on the screen, and the draft for another try.
func (m *model) fail(err error) { m.busy, m.note = false, m.Paint(term.Red, term.Line(err.Error())) }

func (m *model) edit() tea.Cmd {
	if m.draft == nil {
		var err error
		if m.draft, err = NewDraft(m.review); err != nil {
			m.fail(err)
			return nil
		}
	}
	m.busy = true
	return tea.ExecProcess(m.draft.Editor(m.ctx), func(err error) tea.Msg { return edited{err} })
}

func (m *model) sendDraft(editorErr error) tea.Cmd {
	subject, err := m.draft.Subject()
	if editorErr != nil {
		err = fmt.Errorf("the editor failed, and nothing was recorded: %w", editorErr)
	}
	if err != nil {
		m.fail(err)
		return nil
	}
	return m.answer(control.AnswerRequest{Decision: semconv.DecisionEdited, Subject: subject})
}

func (m *model) dropDraft() {
	if m.draft != nil {
		m.draft.Discard()
		m.draft = nil
	}
}

func (m *model) View() tea.View {
	keys := "[s]kip  [q]uit"
	switch {
	case m.comment.Focused():
		keys = m.comment.View()
	case m.review.Editable:
		keys = "[a]pprove  [r]eject  [e]dit  [s]kip  [c]omment  [q]uit"
	case m.review.Listening:
		keys = "[a]pprove  [r]eject  [s]kip  [c]omment  [q]uit"
	}
	status := m.Paint(term.Dim, fmt.Sprintf("%d left", m.left))
	if !m.page.AtBottom() {
		status += m.Paint(term.Yellow, fmt.Sprintf("  ↓ %s more", term.Plural(m.page.TotalLineCount()-m.page.YOffset()-m.page.Height(), "line")))
	}
	if !m.comment.Focused() && m.comment.Value() != "" {
		status += "  comment: " + term.Line(m.comment.Value())
	}
	// A long note takes its lines from the page.
	note := ansi.Wrap(m.note, max(m.width, 20), "")
	page := strings.Split(m.page.View(), "\n")
	page = page[:max(len(page)-strings.Count(note, "\n"), 0)]
	view := tea.NewView(strings.Join(append(page, note, status, keys), "\n"))
	view.AltScreen = true
	return view
}
