package redact

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// apply redacts a payload, and checks that the exporter, which has no skill block, then changes nothing.
func apply(t testing.TB, r *Redactor, name, payload string, skill *Policy) string {
	t.Helper()
	e := event.Event{Name: name, Payload: payload, Seq: event.NoSeq}
	require.NoError(t, r.Event(&e, skill))
	again := e
	require.NoError(t, r.Event(&again, nil))
	require.Equal(t, e.Payload, again.Payload)
	return e.Payload
}

func toJSON(v any) string {
	b, _ := json.Marshal(v)
	return string(b)
}

func TestPayloadsComeOutStrict(t *testing.T) {
	r := newRedactor(t, Config{})
	for in, want := range map[string]string{
		"":                                     `{}`,
		" { \"a\" : [ 1 , {} ] ,\n\"b\":2 } ":  `{"a":[1,{}],"b":2}`,
		`{"a":[NaN,Infinity,-Infinity,1e999]}`: `{"a":["NaN","Infinity","-Infinity",1e999]}`,
		`{"a":123456789012345678901234567890}`: `{"a":123456789012345678901234567890}`,
		`{"a":"\ud800x\ud83d\ude00"}`:          "{\"a\":\"\uFFFDx😀\"}",
		"{\"a\xff\":\"\xc3\t\"}":               "{\"a\uFFFD\":\"\uFFFD\\t\"}",
		`{"usage":{"input_tokens":10},"max_tokens":512,"token":5}`:  `{"usage":{"input_tokens":10},"max_tokens":512,"token":5}`,
		`{"pass\u0077ord":1234,"Authorization":["x y"]}`:            `{"password":"[REDACTED:password]","Authorization":["[REDACTED:authorization]"]}`,
		`{"a":"ann\u0040example.com","card":4111111111111111}`:      `{"a":"[REDACTED:email]","card":"[REDACTED:card]"}`,
		`{"dsn":"pg://u:Zk81jq7@db","error":"bad login Zk81jq7"}`:   `{"dsn":"pg://u:[REDACTED:url_password]@db","error":"bad login [REDACTED:secret]"}`,
		`{"a":"\u044f\/\u001b\n"}`:                                  `{"a":"я/\u001b\n"}`,
		`{"env":{"name":"DB_PASSWORD","value":"x"}}`:                `{"env":{"name":"DB_PASSWORD","value":"[REDACTED:password]"}}`,
		`{"argv":["--password","x","y"],"password":{"type":"any"}}`: `{"argv":["--password","[REDACTED:password]","y"],"password":{"type":"any"}}`,
	} {
		require.Equal(t, want, apply(t, r, "own", in, nil))
	}
	keys := gjson.Parse(apply(t, r, "own", `{"ann@example.com":1,"bob@example.com":2}`, nil))
	require.Len(t, keys.Map(), 2)
	require.NotContains(t, keys.Raw, "example")
}

func TestBadPayloadsAreRefused(t *testing.T) {
	r := newRedactor(t, Config{})
	nested := func(n int) string { return `{"a":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}" }
	for payload, want := range map[string]string{
		`[1]`: "not a JSON object", `{"a":1,}`: "after the comma", `{"a":01}`: "comma", `{"a":"x`: "ends early", `{} {}`: "nothing after",
		nested(201): "200 levels", `{"a":"` + strings.Repeat("x", event.MaxBytes) + `"}`: "8 MiB",
	} {
		require.ErrorContains(t, r.Event(&event.Event{Payload: payload}, nil), want)
	}
	apply(t, r, "own", nested(200), nil)
}

func TestLevelsAndCategories(t *testing.T) {
	long := strings.Repeat("word ", 100)
	full := &Policy{LogInputs: Full, LogOutputs: Full}
	for _, c := range []struct {
		level           event.Level
		category        string
		skill           *Policy
		inputs, outputs Mode
	}{
		{event.Standard, "", nil, Summary, Summary},
		{event.Standard, "decision", nil, Summary, Full},
		{event.Standard, "coordination", nil, Summary, Summary},
		{event.Standard, "persistence", nil, Summary, None},
		{event.Standard, "persistence", full, Full, Full},
		{event.Standard, "decision", &Policy{LogOutputs: None}, Summary, None},
		{event.Minimal, "decision", nil, None, Summary},
		{event.Minimal, "capability", full, Summary, Summary},
		{event.Detailed, "persistence", nil, Full, None},
	} {
		content := map[string]string{"a": long}
		got := apply(t, newRedactor(t, Config{Level: c.level}), semconv.SkillInvoked,
			toJSON(map[string]any{"inputs": content, "outputs": content, "reasoning": long, "skill_category": c.category}), c.skill)
		modeOf := func(path string) Mode {
			return map[string]Mode{long: Full, "": None, long[:200] + "#": Summary}[anyMarker.ReplaceAllString(gjson.Get(got, path).Str, "#")]
		}
		require.Equal(t, []Mode{c.inputs, c.outputs, Full}, []Mode{modeOf("inputs.a"), modeOf("outputs.a"), modeOf("reasoning")}, "%+v", c)
	}
}

func TestTheWorkspaceCapsTheProducer(t *testing.T) {
	payload := toJSON(map[string]any{"skill_id": "crm", "inputs": strings.Repeat("x ", 200)})
	e := event.Event{Name: semconv.SkillInvoked, Payload: payload, Level: event.Detailed}
	require.NoError(t, newRedactor(t, Config{}).Event(&e, nil))
	require.Equal(t, event.Standard, e.Level)
	require.Contains(t, e.Payload, "[CUT:text:400B#")

	e = event.Event{Name: semconv.SkillInvoked, Payload: payload}
	require.NoError(t, newRedactor(t, Config{}).Event(&e, &Policy{LogInputs: Full}))
	require.NoError(t, newRedactor(t, Config{Skills: map[string]Policy{"crm": {LogInputs: None}}}).Event(&e, nil))
	require.Equal(t, "null", gjson.Get(e.Payload, "inputs").Raw)
}

func TestSummaries(t *testing.T) {
	r := newRedactor(t, Config{})
	long := strings.Repeat("я", 99) + " sk-" + "8Rn3Wy0McU5oSd9L " + strings.Repeat("z ", 200)
	arguments := toJSON(map[string]any{"a": long, "b": long, "c": long + "!", "list": make([]int, 300), "n": 1})
	got := apply(t, r, semconv.ToolCallStart, `{"arguments":`+arguments+`,"arguments_json":`+toJSON(arguments)+`}`, nil)
	field := func(key string) string { return gjson.Get(got, "arguments."+key).Str }
	require.NotContains(t, got, "sk-")
	require.Equal(t, gjson.Get(got, "arguments").Raw, gjson.Get(got, "arguments_json").Str)
	require.Equal(t, field("a"), field("b"))
	require.NotEqual(t, field("a"), field("c"))
	require.Contains(t, field("list"), "[CUT:array(300):601B#")

	prompt := toJSON([]map[string]any{{"role": "system", "content": long}, {"role": "user", "content": long}, {"role": "user", "content": "and now?"}})
	text, kept := r.Content(semconv.Input, "", prompt)
	require.True(t, kept)
	require.Equal(t, "and now?", gjson.Get(text, "1.content").Str)
	require.Contains(t, gjson.Get(text, "0").Raw, "messages(2)")
	again, _ := r.Content(semconv.Input, "", text)
	require.Equal(t, text, again)
	_, kept = newRedactor(t, Config{Level: event.Minimal}).Content(semconv.Input, "", prompt)
	require.False(t, kept)
}

func TestAResultKeepsItsFacts(t *testing.T) {
	got := apply(t, newRedactor(t, Config{Level: event.Minimal}), semconv.ToolCallEnd,
		`{"result":{"is_error":true,"content_preview":"out","metadata":{"shell_command":"ls","shell_exit_code":2}}}`, nil)
	require.Equal(t, `{"result":{"is_error":true,"content_preview":null,"metadata":{"shell_command":null,"shell_exit_code":2}}}`, got)
}

func TestAPointerRemovesEveryCopy(t *testing.T) {
	r := newRedactor(t, Config{Tools: map[string]Policy{"crm": {Redact: []string{"/customer/name", "/rows/*/a~1b"}}, "shell": {Redact: []string{"/command"}}}})
	arguments := `{"customer":{"name":"Ann Lee","tier":"gold"},"rows":[{"a/b":"Ann's"}]}`
	for name, payload := range map[string]string{
		semconv.ToolCallFailed:       `{"arguments":` + arguments + `,"error_message":"no Ann Lee here","tool_name":"crm"}`,
		semconv.ToolCallDetected:     `{"tool_name":"crm","arguments_preview":` + toJSON(`{"tier":"gold","customer":{"name":"Ann L...`) + `}`,
		semconv.ToolApprovalRequired: `{"tool_name":"crm","arguments_json":` + toJSON(arguments) + `}`,
		semconv.ToolCallEnd:          `{"tool_name":"crm","result":{"is_error":false,"content_json":` + arguments + `,"content_preview":` + toJSON(arguments) + `}}`,
		semconv.LLMRequestPrepared:   `{"input_preview":` + toJSON(arguments) + `}`,
		semconv.ToolCallStart:        `{"tool_name":"shell","shell_command":"greet Ann","shell_cwd":"gold"}`,
	} {
		got := apply(t, r, name, payload, nil)
		require.NotContains(t, got, "Ann", name)
		require.Contains(t, got, "gold", name)
	}
	deep := `{"tool_name":"crm","error":` + strings.Repeat(`{"x":`, 60) + "1" + strings.Repeat("}", 61)
	require.Equal(t, deep, apply(t, r, semconv.ToolCallFailed, deep, nil))
	require.Contains(t, apply(t, r, semconv.ToolCallStart, `{"tool_name":"other","arguments":`+arguments+`}`, nil), "Ann Lee")

	got := apply(t, newRedactor(t, Config{}), semconv.SkillInvoked, `{"inputs":{"invoice":{"who":"Ann","n":1}},"outputs":{"invoice":{"who":"Bob"}}}`, &Policy{Redact: []string{"/invoice/who"}})
	require.Equal(t, `{"inputs":{"invoice":{"who":"[REDACTED:pointer]","n":1}},"outputs":{"invoice":{"who":"[REDACTED:pointer]"}}}`, got)
}

func TestDeltaTextNeedsDetailed(t *testing.T) {
	r := newRedactor(t, Config{})
	for in, want := range map[string]string{
		`{"text":"a"}`: `{}`, `{"text":"a", "chars":1}`: `{"chars":1}`, `{"chars":1, "text":"a" }`: `{"chars":1}`, `{"t\u0065xt":"a"}`: `{}`,
	} {
		require.Equal(t, want, apply(t, r, semconv.LLMStreamDelta, in, nil))
	}
}

func TestASecretSplitAcrossDeltas(t *testing.T) {
	text := "The key is sk-" + "8Rn3Wy0McU5oSd9LQQQQ, then -----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("QQQQ1\n", 300) +
		"-----END PRIVATE KEY----- and password=\"QQQQ QQQQ\" for postgres://u:QQQQQQQQ@db/x. All done."
	for size := 1; size < 14; size++ {
		r, exporter := newRedactor(t, Config{Level: event.Detailed}), newRedactor(t, Config{Level: event.Detailed})
		lane := func(from int) (texts []string) {
			for i := from; i*size < len(text); i++ {
				e := event.Event{Name: semconv.LLMStreamDelta, Seq: int64(i), Payload: `{"text":` + toJSON(text[i*size:min(len(text), (i+1)*size)]) + `}`}
				require.NoError(t, r.Event(&e, nil))
				again := e
				require.NoError(t, exporter.Event(&again, nil))
				require.NotContains(t, again.Payload, "Q")
				texts = append(texts, gjson.Get(e.Payload, "text").Str)
			}
			return texts
		}
		first := lane(0)
		require.True(t, strings.HasPrefix(strings.Join(first, ""), "The key is "))
		require.True(t, strings.HasSuffix(strings.Join(first, ""), " All done."))
		require.Equal(t, first, lane(0), "the second lane")
		require.Equal(t, first[20/size:], lane(20/size), "a retry from inside the secret")
	}
}

func TestConcurrentStreamsStayBounded(t *testing.T) {
	r := newRedactor(t, Config{Level: event.Detailed})
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			for i := range generationSteps {
				e := event.Event{Name: semconv.LLMStreamDelta, RunID: fmt.Sprint(g, i/3), Seq: int64(i), Payload: `{"text":"a"}`}
				if err := r.Event(&e, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	require.LessOrEqual(t, len(r.streams.current)+len(r.streams.previous), generationSteps)
}

func ExampleRedactor_Event() {
	r, _ := New(Config{})
	e := event.Event{Name: "tool.call.start", Payload: `{"arguments": {"to": "ann@example.com", "name": "Ann", "max_tokens": 512}}`}
	_ = r.Event(&e, &Policy{Redact: []string{"/name"}})
	fmt.Println(e.Payload)
	// Output: {"arguments":{"to":"[REDACTED:email]","name":"[REDACTED:pointer]","max_tokens":512}}
}
