package wire

import (
	"math"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/swarmkit/swarmkit/runtime/event"
)

func TestTheSwitchesCoverTheEnvelope(t *testing.T) {
	var e event.Envelope
	for i, value := range e.Values() {
		require.Same(t, value, FieldByKey(&e, event.Fields[i].Key))
		require.Same(t, value, FieldByAttribute(&e, string(event.Fields[i].Attribute)))
	}
}

func TestParseID(t *testing.T) {
	id := uuid.New()
	require.Equal(t, id, ParseID(id.String()))
	require.NotEqual(t, ParseID("a"+id.String()+"1"), ParseID("a"+id.String()+"2"))
	require.Equal(t, event.HashID([]byte("evt-1")), ParseID("evt-1"))
}

func TestAppendMap(t *testing.T) {
	m := pcommon.NewMap()
	require.NoError(t, m.FromRaw(map[string]any{"z": []any{1, 1.5, math.NaN(), math.Inf(-1), nil, true}, "a": map[string]any{"b": []byte("hi"), "c": []byte{0xff}}, "s": "\xff"}))
	require.Equal(t, `{"a":{"b":"hi","c":"/w=="},"s":"`+"\uFFFD"+`","z":[1,1.5,"NaN","-Infinity",null,true]}`, string(AppendMap(nil, m)))
}
