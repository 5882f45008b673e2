package swarmkit

import (
	"bytes"
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Fields is a payload written in place. A struct with json tags does as well.
type Fields map[string]any

const null = "null"

// object is a JSON object under construction: each member follows a comma, and there are no braces.
type object []byte

func fields() object { return make(object, 0, 256) }

func (o object) key(key string) object { return append(append(append(o, ',', '"'), key...), '"', ':') }

func (o object) raw(key, value string) object { return append(o.key(key), cmp.Or(value, null)...) }

// text writes an empty value as null, as do count and list.
func (o object) text(key, value string) object {
	if value == "" {
		return o.raw(key, null)
	}
	return event.AppendQuoted(o.key(key), value)
}

func (o object) int(key string, value int64) object { return strconv.AppendInt(o.key(key), value, 10) }

// count is for a limit or an estimate, where 0 means that there is none.
func (o object) count(key string, value int) object {
	if value == 0 {
		return o.raw(key, null)
	}
	return o.int(key, int64(value))
}

func (o object) bool(key string, value bool) object { return strconv.AppendBool(o.key(key), value) }

func (o object) float(key string, value *float64) object {
	if value == nil || !isFinite(*value) {
		return o.raw(key, null)
	}
	return strconv.AppendFloat(o.key(key), *value, 'f', -1, 64)
}

func (o object) list(key string, values []string) object {
	o = append(o.key(key), '[')
	for i, value := range values {
		if i > 0 {
			o = append(o, ',')
		}
		o = event.AppendQuoted(o, value)
	}
	return append(o, ']')
}

func (o object) failure(e ending) object {
	return o.text("error_code", e.code).text("error_message", e.message)
}

func (o object) and(more object) object { return append(o, more...) }

// over returns o with the members of defaults whose keys it lacks.
func (o object) over(defaults object) object {
	if len(defaults) == 0 {
		return o
	}
	taken := keysOf(o.String())
	gjson.Parse(defaults.String()).ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(taken, key.Str) {
			o = append(append(append(append(o, ','), key.Raw...), ':'), value.Raw...)
		}
		return true
	})
	return o
}

func (o object) String() string {
	if len(o) == 0 {
		return "{}"
	}
	return "{" + string(o[1:]) + "}"
}

func keysOf(object string) (keys []string) {
	gjson.Parse(object).ForEach(func(key, _ gjson.Result) bool {
		keys = append(keys, key.Str)
		return true
	})
	return keys
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

var (
	// plainJSON is what encoding/json does, without its escaping of HTML.
	plainJSON  = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false))
	finiteJSON = json.JoinOptions(plainJSON, json.WithMarshalers(json.JoinMarshalers(
		json.MarshalFunc(finiteOrNull[float64]), json.MarshalFunc(finiteOrNull[float32]),
	)))
)

func finiteOrNull[F float32 | float64](f F) ([]byte, error) {
	if !isFinite(float64(f)) {
		return []byte(null), nil
	}
	return json.Marshal(f)
}

// marshal returns a value as JSON, with null for a number that JSON cannot hold.
func marshal(value any) (string, error) {
	text, err := json.Marshal(value, plainJSON)
	if err != nil {
		text, err = json.Marshal(value, finiteJSON)
	}
	if err == nil && tooDeep(text) {
		err = fmt.Errorf("it is nested more than %d levels deep", maxValueDepth)
	}
	return string(text), err
}

// maxValueDepth leaves room for the levels that an event puts around a value.
const maxValueDepth = event.MaxDepth - 4

func tooDeep(text []byte) bool {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxValueDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), plainJSON)
	for decoder.StackDepth() <= maxValueDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// describeValue is marshal for a step's input or output, which must not fail the step.
func describeValue(value any) string {
	text, err := marshal(value)
	if err != nil {
		return string(event.AppendQuoted(nil, fmt.Sprintf("[not recorded: a %T that does not fit in JSON]", value)))
	}
	return text
}

// previewOf returns a JSON string's content, and any other JSON value as it is.
func previewOf(value string) string {
	if value == null {
		return ""
	}
	if strings.HasPrefix(value, `"`) {
		return gjson.Parse(value).Str
	}
	return value
}

// objectOf converts a caller's payload.
func objectOf(payload any) (object, error) {
	text, err := marshal(payload)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the payload does not fit in JSON: %w", err)
	case text == null || text == "{}":
		return nil, nil
	case text[0] != '{':
		return nil, fmt.Errorf("the payload is a %T: use a struct or swarmkit.Fields", payload)
	case len(text) > event.MaxBytes:
		return nil, fmt.Errorf("the payload has %d bytes: the limit is %d MiB", len(text), event.MaxBytes>>20)
	}
	for _, key := range keysOf(text) {
		if slices.ContainsFunc(event.Fields[:], func(f event.Field) bool { return f.Key == key }) {
			return nil, fmt.Errorf("the payload has %q, which the SDK sets in the envelope", key)
		}
	}
	return append(append(make(object, 0, len(text)+128), ','), text[1:len(text)-1]...), nil
}

// fit leaves out the longest members of a payload that is over the limit. No part of them is kept,
// since what is cut before it is redacted may no longer look like a secret.
func fit(payload string) string {
	if len(payload) <= event.MaxBytes {
		return payload
	}
	var members []gjson.Result
	gjson.Parse(payload).ForEach(func(_, value gjson.Result) bool {
		members = append(members, value)
		return true
	})
	longest := slices.MaxFunc(members, func(a, b gjson.Result) int { return len(a.Raw) - len(b.Raw) })
	marker := fmt.Sprintf(`"[not recorded: %d bytes, over the limit of an event]"`, len(longest.Raw))
	if len(longest.Raw) < event.MaxBytes/64 {
		return payload // no few members are to blame; the redactor refuses it
	}
	return fit(payload[:longest.Index] + marker + payload[longest.Index+len(longest.Raw):])
}
