// Package modeltest has local servers that speak the streaming Anthropic and OpenAI APIs. They check
// requests as the real ones do, answer from a provider such as a script, fail on demand, and keep
// their own counts to compare an audit log with. They use neither maker's SDK.
package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/semconv"
)

// Key is the API key that the Anthropic and OpenAI servers accept.
const Key = "modeltest-key-5f2c9a"

// Server is one API on a loopback port. It stops when the test ends.
type Server struct {
	// URL is the base URL to give a provider.
	URL string

	api     api
	answers model.Provider
	env     []string

	mu       sync.Mutex
	faults   []Fault
	models   []string
	requests []Request
	counts   Counts
}

// Counts is a server's own tally.
type Counts struct {
	// Requests counts every request for an answer, Answers those streamed to the end, and
	// ToolCalls the calls in those.
	Requests, Answers, ToolCalls int
	// Usage sums the tokens that the server reported, in whole and in broken streams.
	Usage semconv.Usage
}

// Request is a request as it arrived. Its Agent is empty, since that is not sent.
type Request struct {
	model.Request
	Model  string
	Header http.Header
	Body   string
}

// Fault is what goes wrong with one request. The zero value lets it through.
type Fault struct {
	// Status refuses the request. Code, if set, replaces the API's name for that status.
	Status     int
	Code       string
	RetryAfter string
	// Break stops the stream after its content, before the finish reason.
	Break Break
	// NoUsage leaves usage out.
	NoUsage bool
}

// Break is a way for a stream to stop early.
type Break int

// The ways a stream stops early.
const (
	Drop       Break = iota + 1 // the connection is lost
	End                         // the response ends cleanly
	ErrorEvent                  // the stream carries an "overloaded" error
	Hang                        // nothing more comes until the client leaves
)

type object = map[string]any

// api is one wire format.
type api interface {
	authorized(http.Header) bool
	// parse returns the conversation, or why the API would refuse it.
	parse(header http.Header, body gjson.Result) (model.Request, error)
	errorBody(status int, code, message string) object
	render(body gjson.Result, answer model.Response) stream
}

// stream is an answer as server-sent events. A broken stream has the head alone.
type stream struct {
	head, tail           []string
	failure              string
	headUsage, fullUsage semconv.Usage
}

func start(t testing.TB, api api, path string, answers model.Provider) *Server {
	s := &Server{api: api, answers: answers, models: []string{"modeltest"}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+path, s.generate)
	mux.HandleFunc("GET /v1/models", s.list)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// NoEnv returns NAME= for each variable that chooses a model, so that a test cannot reach a real one.
func NoEnv() []string {
	return []string{"ANTHROPIC_API_KEY=", "ANTHROPIC_BASE_URL=", "OPENAI_API_KEY=", "OPENAI_BASE_URL=", "OLLAMA_HOST=", "SWARMKIT_MODEL="}
}

// Env returns the NAME=value pairs, to be applied in order, that point swarmkit at this server alone.
func (s *Server) Env() []string { return append(NoEnv(), s.env...) }

// Fail queues faults. Each request that passes the API's checks takes the next one.
func (s *Server) Fail(faults ...Fault) { s.locked(func() { s.faults = append(s.faults, faults...) }) }

// SetModels replaces the list at /v1/models, which starts as one model named modeltest.
func (s *Server) SetModels(names ...string) { s.locked(func() { s.models = names }) }

// Counts returns the tally so far.
func (s *Server) Counts() (counts Counts) {
	s.locked(func() { counts = s.counts })
	return counts
}

// Requests returns every request for an answer, in order of arrival.
func (s *Server) Requests() (requests []Request) {
	s.locked(func() { requests = slices.Clone(s.requests) })
	return requests
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	if !s.admit(w, r) {
		return
	}
	var data []object
	s.locked(func() {
		for _, name := range s.models {
			data = append(data, object{"id": name, "object": "model"})
		}
	})
	reply(w, http.StatusOK, object{"object": "list", "data": data})
}

func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	if s.api.authorized(r.Header) {
		return true
	}
	// Quoting the key lets a test show that it goes no further.
	s.refuse(w, http.StatusUnauthorized, "", "Incorrect API key provided: "+key(r.Header))
	return false
}

func (s *Server) generate(w http.ResponseWriter, r *http.Request) {
	raw, _ := io.ReadAll(r.Body) // A cut body fails as bad JSON.
	body := gjson.ParseBytes(raw)
	request, invalid := s.api.parse(r.Header, body)
	s.locked(func() {
		s.counts.Requests++
		s.requests = append(s.requests, Request{request, body.Get("model").Str, r.Header.Clone(), string(raw)})
	})
	if !s.admit(w, r) {
		return
	}
	if invalid = cmp.Or(invalid, check(body, request)); invalid != nil {
		s.refuse(w, http.StatusBadRequest, "", invalid.Error())
		return
	}
	var fault Fault
	s.locked(func() {
		if len(s.faults) > 0 {
			fault, s.faults = s.faults[0], s.faults[1:]
		}
	})
	if fault.Status != 0 {
		if fault.RetryAfter != "" {
			w.Header().Set("Retry-After", fault.RetryAfter)
		}
		s.refuse(w, fault.Status, fault.Code, "the test asked for this failure")
		return
	}
	answer, err := s.answers.Generate(r.Context(), request, nil)
	if err != nil {
		s.refuse(w, http.StatusBadRequest, "", err.Error())
		return
	}
	if fault.NoUsage {
		answer.Usage = nil
	}
	s.send(w, r, s.api.render(body, answer), fault.Break, len(answer.ToolCalls))
}

// send counts before it writes, so a client that has its answer finds it counted.
func (s *Server) send(w http.ResponseWriter, r *http.Request, events stream, broken Break, toolCalls int) {
	s.locked(func() {
		if broken != 0 {
			s.counts.Usage = s.counts.Usage.Add(events.headUsage)
			return
		}
		s.counts.Answers++
		s.counts.ToolCalls += toolCalls
		s.counts.Usage = s.counts.Usage.Add(events.fullUsage)
	})
	write := func(events ...string) {
		for _, event := range events {
			_, _ = io.WriteString(w, event) // The client may leave at any time.
			_ = http.NewResponseController(w).Flush()
		}
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	write(events.head...)
	switch broken {
	case Drop:
		panic(http.ErrAbortHandler)
	case ErrorEvent:
		write(events.failure)
	case Hang:
		<-r.Context().Done()
	case End:
	default:
		write(events.tail...)
	}
}

func (s *Server) refuse(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, s.api.errorBody(status, code, message))
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(body))
}

func encode(body object) string {
	text, _ := json.Marshal(body) // Only strings, numbers and collections of them.
	return string(text)
}

func key(header http.Header) string {
	return cmp.Or(header.Get("X-Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// check applies the rules that both APIs have.
func check(body gjson.Result, request model.Request) error {
	switch {
	case !gjson.Valid(body.Raw) || body.Get("model").Str == "" || len(request.Messages) == 0:
		return errors.New("the body must be JSON with a model and at least one message")
	case !body.Get("stream").Bool():
		return errors.New("this test server only streams")
	}
	for _, tool := range request.Tools {
		if !toolName.MatchString(tool.Name) || gjson.GetBytes(tool.Schema, "type").Str != "object" {
			return fmt.Errorf("tool %q needs a name that matches %s and a schema of type object", tool.Name, toolName)
		}
	}
	var asked []string
	for i, message := range append(slices.Clone(request.Messages), model.Message{}) {
		var answered []string
		for _, result := range message.ToolResults {
			answered = append(answered, result.CallID)
		}
		slices.Sort(asked)
		slices.Sort(answered)
		if !slices.Equal(asked, answered) {
			return fmt.Errorf("message %d must answer the tool calls %q, but answers %q", i, asked, answered)
		}
		asked = nil
		for _, call := range message.ToolCalls {
			asked = append(asked, call.ID)
		}
	}
	return nil
}

// pieces cuts text as a model's tokens might, without regard to words or JSON.
func pieces(text string) []string {
	var out []string
	for piece := range slices.Chunk([]rune(text), 7) {
		out = append(out, string(piece))
	}
	return out
}
