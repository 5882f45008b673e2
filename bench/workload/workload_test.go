package workload

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestTheLoadIsSeededAndDoesNotRepeat(t *testing.T) {
	load := func(seed uint64) *Load { return New(seed, time.Unix(1_790_000_000, 0)).Load(JSON, 5000, 1000) }
	require.Equal(t, load(1), load(1))

	ids, events := map[string]bool{}, 0
	for _, l := range []*Load{load(1), load(2)} {
		events += l.Events
		for line := range bytes.Lines(bytes.Join(l.Requests, nil)) {
			require.True(t, gjson.ValidBytes(line), "%s", line)
			ids[gjson.GetBytes(line, "event_id").Str] = true
		}
	}
	require.Len(t, ids, events)
}
