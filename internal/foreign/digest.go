package foreign

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/semconv"
)

// Kind says what a span stands for.
type Kind uint8

// The kinds of span.
const (
	// Plain is a span that says nothing about agents, such as an HTTP request.
	Plain Kind = iota
	// Step is a part of an agent's work that is none of the kinds below.
	Step
	Workflow
	Agent
	Tool
	Model
	Embedding
)

// Digest is what one span says about itself. What it counts for depends on its trace: see [Resolve].
type Digest struct {
	ID, Parent [8]byte
	Name       string
	// Library is the instrumentation scope's name.
	Library string
	// Start and End are as they were sent, and may be zero or out of order.
	Start, End int64
	Kind       Kind

	Agent, Conversation                        string
	Provider, Model, ResponseModel, ResponseID string
	Tool, CallID                               string
	// Usage and CostUSD are nil unless the span reports them.
	Usage   *semconv.Usage
	CostUSD *float64
	// FirstChunk is the nanoseconds that a stream took to begin, or zero if the span does not say.
	FirstChunk int64

	// Status is completed, failed, cancelled, or waiting for a span that ended to ask a person.
	Status semconv.Status
	// Confirmed means that the producer marked the span OK rather than leaving its status unset.
	Confirmed        bool
	Error, ErrorType string
	// Dropped counts the attributes, events and links that the producer left out.
	Dropped int64

	outerAgent, graphTask string
}

// meaning is what the dialects say about one key. The lowest rank wins.
type meaning struct {
	rank  int
	fact  fact
	kinds map[string]Kind
}

// meanings indexes the dialects by key, and carriers lists the paths to facts inside an attribute.
var meanings, carriers = func() (map[string]meaning, map[string][]string) {
	byKey, paths := map[string]meaning{}, map[string][]string{}
	for _, d := range dialects {
		for _, key := range slices.Sorted(maps.Keys(d.kinds)) {
			byKey[key] = meaning{rank: len(byKey) + 1, kinds: d.kinds[key]}
		}
		for f := range factCount {
			for _, key := range d.facts[f] {
				byKey[key] = meaning{rank: len(byKey) + 1, fact: f}
				if attribute, path, inside := strings.Cut(key, "#"); inside {
					paths[attribute] = append(paths[attribute], path)
				}
			}
		}
	}
	return byKey, paths
}()

// Numbers beyond these are not believed, which keeps every sum finite and within 64 bits.
const (
	maxTokens  = 1e12
	maxCostUSD = 1e9
)

// statement collects the best-ranked value of each fact.
type statement struct {
	kind     Kind
	kindRank int
	ranks    [factCount]int
	texts    [inputTokens]string
	numbers  [factCount]float64
}

func (s *statement) read(key, value gjson.Result) bool {
	m, known := meanings[key.Str]
	switch {
	case !known:
	case m.kinds != nil:
		if kind, ok := m.kinds[strings.ToLower(value.Str)]; ok && (s.kindRank == 0 || m.rank < s.kindRank) {
			s.kind, s.kindRank = kind, m.rank
		}
	case s.has(m.fact) && s.ranks[m.fact] < m.rank:
	case m.fact < inputTokens:
		if value.Str != "" || value.Type == gjson.Number {
			s.texts[m.fact], s.ranks[m.fact] = strings.Clone(value.String()), m.rank
		}
	default:
		limit := maxTokens
		if m.fact >= cost {
			limit = maxCostUSD
		}
		// Some libraries write numbers as text.
		if n, err := strconv.ParseFloat(cmp.Or(value.Str, value.Raw), 64); err == nil && n >= 0 && n <= limit {
			s.numbers[m.fact], s.ranks[m.fact] = n, m.rank
		}
	}
	return true
}

func (s *statement) readText(key, value string) {
	s.read(gjson.Result{Str: key}, gjson.Result{Type: gjson.String, Str: value})
}

func (s *statement) tool(d *Digest) string {
	return cmp.Or(s.texts[toolName], s.texts[entityName], strings.TrimPrefix(d.Name, "execute_tool "))
}

func (s *statement) has(f fact) bool { return s.ranks[f] != 0 }

func (s *statement) count(f fact) int64 { return int64(math.Round(s.numbers[f])) }

// Read returns the digest of a stored span. It shares no memory with the payload.
func Read(r *audit.Record) Digest {
	d := Digest{ID: r.Span, Parent: r.ParentSpan, Name: r.Name, Start: r.Time, Status: semconv.StatusCompleted}
	var s statement
	var status, exception gjson.Result
	gjson.Parse(r.Payload).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "attributes", "facts":
			value.ForEach(s.read)
		case "end_time_unix_nano":
			d.End = signed(value.Uint())
		case "status":
			status = value
		case "events":
			value.ForEach(func(_, e gjson.Result) bool {
				if e.Get("name").Str == "exception" {
					exception = e.Get("attributes")
				}
				return true
			})
		case "scope":
			d.Library = strings.Clone(value.Get("name").Str)
		case "dropped_attributes_count", "dropped_events_count", "dropped_links_count":
			d.Dropped += value.Int()
		}
		return true
	})
	d.Agent, d.Conversation, d.CallID = s.texts[agentName], s.texts[conversation], s.texts[toolCallID]
	d.Model, d.ResponseModel, d.ResponseID = s.texts[requestModel], s.texts[responseModel], s.texts[responseID]
	d.Provider, d.graphTask = s.texts[provider], s.texts[graphTask]
	if !strings.Contains(d.graphTask, "|") {
		d.outerAgent = s.texts[outerAgent]
	}
	d.Usage, d.CostUSD = s.usage(), s.cost()
	const longestWait = 1e18
	d.FirstChunk = int64(min(cmp.Or(s.numbers[firstChunkSeconds]*1e9, s.numbers[firstChunkMillis]*1e6), longestWait))
	d.Kind = s.kindOf(&d)
	switch d.Kind {
	case Agent:
		d.Agent = cmp.Or(d.Agent, s.texts[entityName], agentIn(&d))
	case Tool:
		d.Tool = s.tool(&d)
	}
	d.readOutcome(&s, status, exception)
	return d
}

// signed returns an OTLP time as a record's. A time past the year 2262 is as unknown as none.
func signed(nanos uint64) int64 {
	if nanos > math.MaxInt64 {
		return 0
	}
	return int64(nanos)
}

// kindOf returns the kind that the span states, else the one that its facts suggest.
func (s *statement) kindOf(d *Digest) Kind {
	switch {
	case s.kind == Step && d.Name == d.outerAgent && d.Name != "":
		return Agent // LangGraph's agents are chains that bear the agent's name.
	case slices.ContainsFunc(notTools, func(prefix string) bool { return strings.HasPrefix(d.Name, prefix) }):
		return Step
	case s.kind != Plain:
		return s.kind
	case s.has(toolName):
		return Tool
	case d.Model+d.ResponseModel != "" && (d.Usage != nil || d.Provider != ""):
		return Model
	case d.Agent != "" && (d.Usage != nil || d.Name == "agent run"):
		return Agent
	case d.Usage != nil:
		return Model
	}
	return Plain
}

// agentIn returns the agent's name from the span's. Some frameworks name the span after the model or
// their own function instead.
func agentIn(d *Digest) string {
	name := strings.TrimSpace(strings.TrimPrefix(d.Name, "invoke_agent"))
	if name == d.Model || strings.HasPrefix(name, "ai.") || name == "agent" || name == "agent run" || name == "LangGraph" {
		return ""
	}
	return name
}

func (s *statement) usage() *semconv.Usage {
	u := semconv.Usage{
		Input: s.count(inputTokens), Output: s.count(outputTokens), Reasoning: s.count(reasoningTokens),
		CacheRead: s.count(cacheRead), CacheWrite: s.count(cacheWrite),
	}
	total, apart := s.count(totalTokens), false
	if s.kind == Embedding && !s.has(inputTokens) {
		u.Input = total
	}
	if !s.has(cacheRead) && !s.has(cacheWrite) {
		u.CacheRead, u.CacheWrite = s.count(nativeCacheRead), s.count(nativeCacheWrite)
		apart = strings.Contains(s.texts[provider], "anthropic") || strings.Contains(s.texts[provider], "bedrock")
	}
	// No real call uses no tokens: zeros stand for a count that the library did not get.
	if u == (semconv.Usage{}) {
		return nil
	}
	// A total shows which parts were counted beside their wholes.
	cached := u.CacheRead + u.CacheWrite
	switch total - u.Input - u.Output {
	case 0:
	case cached:
		apart = true
	case u.Reasoning:
		u.Output += u.Reasoning
	case cached + u.Reasoning:
		apart, u.Output = true, u.Output+u.Reasoning
	}
	if apart {
		u.Input += cached
	}
	u = price.Normalize(u)
	return &u
}

// cost returns the reported cost. Libraries write zero for a model that they cannot price.
func (s *statement) cost() *float64 {
	if usd := cmp.Or(s.numbers[cost], s.numbers[inputCost]+s.numbers[outputCost]); usd > 0 {
		return &usd
	}
	return nil
}

// Frameworks steer with exceptions, which instrumentation then reports as errors. The name counts on
// the first line or at the start of a later one, and not in a line of source that a stack quotes.
var (
	steering = regexp.MustCompile(`(?:\A.*?|\n(?:\w+\.)*)\b(GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred|ParentCommand|CancelledError|AbortError)\b`)
	steered  = map[string]semconv.Status{
		"GraphInterrupt": semconv.StatusWaiting, "NodeInterrupt": semconv.StatusWaiting,
		"ApprovalRequired": semconv.StatusWaiting, "CallDeferred": semconv.StatusWaiting,
		"ParentCommand":  semconv.StatusCompleted,
		"CancelledError": semconv.StatusCancelled, "AbortError": semconv.StatusCancelled,
	}
	stackStart = regexp.MustCompile(`\n\n|\n\s+at |Traceback \(most recent call last\)`)
)

// maxError bounds the digest's copy of an error. The record has it whole.
const maxError = 1000

func (d *Digest) readOutcome(s *statement, status, exception gjson.Result) {
	code := status.Get("code").Str
	d.Confirmed = code == "ok"
	failed := code == "error" || s.texts[toolStatus] == "error" || s.has(errorType) && !d.Confirmed
	if !failed && !exception.Exists() {
		return
	}
	thrown, message := exception.Get(`exception\.type`).Str, cmp.Or(status.Get("message").Str, exception.Get(`exception\.message`).Str)
	kind := cmp.Or(s.texts[errorType], thrown)
	if failed {
		d.Status = semconv.StatusFailed
	}
	for _, text := range []string{thrown, kind, message, exception.Get(`exception\.message`).Str} {
		if found := steering.FindStringSubmatch(text); found != nil && (failed || steered[found[1]] == semconv.StatusWaiting) {
			d.Status, kind = steered[found[1]], found[1]
			break
		}
	}
	if d.Status == semconv.StatusCompleted {
		return
	}
	if stack := stackStart.FindStringIndex(message); stack != nil && stack[0] > 0 {
		message = message[:stack[0]]
	}
	d.Error = strings.Clone(strings.ToValidUTF8(message[:min(len(message), maxError)], ""))
	d.ErrorType = strings.Clone(kind)
}
