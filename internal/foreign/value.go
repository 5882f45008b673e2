package foreign

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A value is stored as the plain JSON that a person would expect. A double always has a point or an
// exponent, which tells it from an integer. What JSON cannot say is an object of one member:
// {"$double":"NaN"} or {"$bytes":"AQI="}. A sender's key that looks like one of those gains a "$".
const (
	tagDouble = "$double"
	tagBytes  = "$bytes"
)

func looksLikeTag(key string) bool {
	bare := strings.TrimLeft(key, "$")
	return len(bare) < len(key) && (bare == tagDouble[1:] || bare == tagBytes[1:])
}

func appendDouble(b []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(strconv.AppendFloat(append(b, `{"`+tagDouble+`":"`...), f, 'g', -1, 64), `"}`...)
	}
	start := len(b)
	if b = strconv.AppendFloat(b, f, 'g', -1, 64); !bytes.ContainsAny(b[start:], ".e") {
		b = append(b, ".0"...)
	}
	return b
}

func appendBytes(b, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(b, `{"`+tagBytes+`":"`...), raw), `"}`...)
}

// comma separates the next member or element from the one before it, if there is one.
func comma(b []byte) []byte {
	if last := b[len(b)-1]; last != '{' && last != '[' {
		return append(b, ',')
	}
	return b
}

func restoreMap(into pcommon.Map, object gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := key.Str
		if looksLikeTag(name) {
			name = name[1:]
		}
		restoreValue(into.PutEmpty(name), value)
		return true
	})
}

func restoreValue(into pcommon.Value, v gjson.Result) {
	switch {
	case v.Type == gjson.String:
		into.SetStr(v.Str)
	case v.IsBool():
		into.SetBool(v.Bool())
	case v.Type == gjson.Number:
		if n, err := strconv.ParseInt(v.Raw, 10, 64); err == nil {
			into.SetInt(n)
		} else {
			into.SetDouble(v.Num)
		}
	case v.IsArray():
		list := into.SetEmptySlice()
		v.ForEach(func(_, element gjson.Result) bool {
			restoreValue(list.AppendEmpty(), element)
			return true
		})
	case strings.HasPrefix(v.Raw, `{"`+tagDouble+`":`):
		into.SetDouble(v.Get(tagDouble).Float())
	case strings.HasPrefix(v.Raw, `{"`+tagBytes+`":`):
		text := v.Get(tagBytes).Str
		if raw, err := base64.StdEncoding.DecodeString(text); err == nil {
			into.SetEmptyBytes().FromRaw(raw)
		} else {
			into.SetStr(text) // a summary
		}
	case v.IsObject():
		restoreMap(into.SetEmptyMap(), v)
	}
}
