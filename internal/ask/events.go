package ask

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

// fillers are words of a question that say nothing about which events it means.
var fillers = strings.Fields(`the and for was were are did does has have had why what when where which who how much many this that
	with from run runs agent call calls not any all its there happened happen about take took long last can you tell`)

// Keywords returns the words of a question that could name something, in lower case.
func Keywords(question string) (words []string) {
	const most = 16
	for word := range strings.FieldsFuncSeq(strings.ToLower(question), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:", r)
	}) {
		if word = strings.Trim(word, "-./:"); len(word) > 2 && len(words) < most && !slices.Contains(fillers, word) && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

type candidate struct {
	*scope.Step
	// words has a bit for each keyword that the event holds.
	words uint16
	score float32
}

// weight says how much an event tells, whatever the question.
func weight(s *scope.Step) float32 {
	switch {
	case s.Kind == audit.KindLog:
		return 0
	case s.IsError, s.Message != "", s.Verdict != "", s.Origin.Trusted(), strings.HasPrefix(s.Name, "safety."), strings.HasPrefix(s.Name, "hitl_"):
		return 3
	case s.Def != nil && s.Def.Scope == semconv.ScopeRun:
		return 2
	case s.Def == nil, s.Def.Role == semconv.Closes && s.Def.Scope != semconv.ScopeTurn:
		return 1
	}
	return 0
}

// rank orders events by what they have to do with the question: those that hold its rarer words
// or that findings cite, then those that tell most, then the latest.
func rank(f *Facts, cited map[int64]bool) (ranked []candidate, events int) {
	var words [][]byte
	for _, word := range Keywords(f.Question) {
		words = append(words, []byte(word))
	}
	holders := make([]int, len(words))
	var text []byte
	for _, tree := range f.Trees {
		for _, run := range tree.Family() {
			events += len(run.Steps)
			for _, s := range run.Steps {
				if s.IsDelta() {
					continue
				}
				c := candidate{Step: s, score: weight(s)}
				if len(words) > 0 {
					text = lower(text[:0], s.Name, s.AgentID, s.Payload)
				}
				for i, word := range words {
					if bytes.Contains(text, word) {
						c.words, holders[i] = c.words|1<<i, holders[i]+1
					}
				}
				ranked = append(ranked, c)
			}
		}
	}
	for i := range ranked {
		c := &ranked[i]
		for left := c.words; left != 0; left &= left - 1 {
			c.score += float32(math.Log(float64(len(ranked)) / float64(holders[bits.TrailingZeros16(left)])))
		}
		if cited[c.Position] {
			c.score += 4
		}
	}
	slices.SortFunc(ranked, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.Position, a.Position))
	})
	return ranked, events
}

func lower(b []byte, texts ...string) []byte {
	const searched = 16 << 10
	for _, text := range texts {
		b = append(append(b, text[:min(len(text), searched)]...), ' ')
	}
	for i, c := range b {
		if c >= 0x80 {
			return bytes.ToLower(b)
		} else if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return b
}

// addEvents fills the rest of the page with the most relevant events, in time order.
func addEvents(p *page, f *Facts, cited map[int64]bool) {
	type shown struct {
		*scope.Step
		line string
	}
	const title = "\nEVENTS, the most relevant in time order: #position time agent name fields\n"
	ranked, events := rank(f, cited)
	var chosen []shown
	for left, misses := p.left-Tokens(title), 0; len(ranked) > 0 && misses < 8; ranked = ranked[1:] {
		if line := eventLine(ranked[0].Step); Tokens(line) <= left {
			chosen, left = append(chosen, shown{ranked[0].Step, line}), left-Tokens(line)
		} else {
			misses++
		}
	}
	scope.SortAcrossRuns(chosen, func(s *shown) *audit.Record { return &s.Record })
	for i, event := range chosen {
		if i == 0 {
			p.add(title)
		}
		p.add(event.line)
	}
	p.omit(events-len(chosen), events, "events")
}

// repeats are fields that say what another does, or next to nothing.
var repeats = strings.Fields(`source_component correlation_id tool_call_id argument_keys arguments_preview api_mode provider_event_type
	thinking_run_policy audit content_length content_json llm_request_kwargs visible_tool_names tool_call_index
	scope resource span_kind start_time_unix_nano end_time_unix_nano observed_time_unix_nano time_unix_nano severity_number flags
	event.name exception.stacktrace`)

func eventLine(s *scope.Step) string {
	const longestValue, longestLine = 240, 700
	var b strings.Builder
	if !s.Origin.Trusted() && (s.Name == semconv.HITLResolved || s.Name == semconv.StopRequested) {
		b.WriteString(" (UNVERIFIED CLAIM by the sender; it had no effect)")
	}
	var add func(object gjson.Result)
	add = func(object gjson.Result) {
		object.ForEach(func(key, value gjson.Result) bool {
			switch {
			case value.Type == gjson.Null, value.Type == gjson.False && !slices.Contains([]string{"confirmed", "ok", "parse_success"}, key.Str),
				value.Raw == `""`, value.Raw == "[]", value.Raw == "{}", slices.Contains(repeats, key.Str):
			case key.Str == "arguments_json" && object.Get("arguments").Exists(), key.Str == "status" && s.Kind == audit.KindSpan:
			case value.IsObject() && (key.Str == "result" || key.Str == "attributes"):
				add(value)
			default:
				fmt.Fprintf(&b, " %s=%s", term.Fit(key.Str, longestValue), term.Fit(value.Raw, longestValue))
			}
			return b.Len() < longestLine
		})
	}
	payload := gjson.Parse(s.Payload)
	if failure := payload.Get("status.message"); s.Kind == audit.KindSpan && failure.Exists() {
		fmt.Fprintf(&b, " error=%s", term.Fit(failure.Raw, longestValue))
	}
	if end := payload.Get("end_time_unix_nano").Int(); s.Kind == audit.KindSpan && s.Time > 0 && end >= s.Time {
		fmt.Fprintf(&b, " duration_ms=%d", (end-s.Time)/1e6)
	}
	add(payload)
	return dataLine("#%d %s %.80s %.80s%s", s.Position, time.Unix(0, s.Time).UTC().Format("15:04:05.000"), cmp.Or(s.AgentID, "-"), s.Name, b.String())
}
