package audit

import (
	"math"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestAnEncoderCarriesNothingFromOneRecordToTheNext(t *testing.T) {
	envelopes := []*Envelope{
		{RunID: "a", AgentID: `"x"`, Kind: KindEvent, Resource: `{"service.name":"shop"}`, Span: [8]byte{1}, ParentSpan: [8]byte{2}},
		{RunID: "b", Kind: KindSpan},
	}
	var encoder Encoder
	for i, at := range []int64{0, 1, -1, 999_999_999, 1e9, 1_798_000_000_000_000_120, 1_798_000_000_100_000_000, math.MinInt64, math.MaxInt64} {
		r := &Record{Position: int64(i), ID: uuid.New(), Name: "step", Time: at, Payload: `{"n":1}`, Envelope: envelopes[i/2%2]}
		line := encoder.Append(nil, r)
		require.Equal(t, string(r.AppendJSON(nil)), string(line))
		require.True(t, gjson.ValidBytes(line))
		require.Equal(t, time.Unix(0, at).UTC().Format(TimeFormat), gjson.GetBytes(line, "timestamp").Str)
		require.Equal(t, r.ID.String(), gjson.GetBytes(line, "event_id").Str)
	}
}
