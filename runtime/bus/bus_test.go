package bus_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/swarmkit/swarmkit/runtime/bus"
	"github.com/swarmkit/swarmkit/runtime/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func collect(t *testing.T, b *bus.Bus, pattern string) (*[]event.Event, *bus.Subscription) {
	var got []event.Event
	s, err := b.Subscribe(pattern, func(e event.Event) { got = append(got, e) })
	require.NoError(t, err)
	return &got, s
}

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]int{"*": 4, "tool.*": 2, "tool.call.*": 1, "tool.call.end": 1, "tool": 0} {
		b := bus.New(0)
		got, _ := collect(t, b, pattern)
		for _, name := range []string{"tool.call.end", "tool.result.ready", "toolbox.open", "llm.call.end"} {
			b.Publish(&event.Event{Name: name})
		}
		require.NoError(t, b.Wait(t.Context()))
		require.Len(t, *got, want, pattern)
	}
	for _, pattern := range []string{"", "tool*", "*.end", "a.*.*"} {
		_, err := bus.New(0).Subscribe(pattern, func(event.Event) {})
		require.Error(t, err, pattern)
	}
}

func TestAChildHasItsOwnSeqAndLimitAndItsEventsRiseUnchanged(t *testing.T) {
	root := bus.New(1)
	child := root.Child(0).Child(1)
	above, _ := collect(t, root, "*")
	below, subscription := collect(t, child, "*")
	_, err := child.Subscribe("*", func(event.Event) {})
	require.ErrorIs(t, err, bus.ErrTooManySubscribers)

	root.Publish(&event.Event{Name: "a"})
	root.Publish(&event.Event{Name: "b"})
	child.Publish(&event.Event{Name: "c", Payload: "{}"})
	require.NoError(t, root.Wait(t.Context()))
	require.NoError(t, child.Wait(t.Context()))
	require.Equal(t, (*above)[2:], *below)
	require.Equal(t, []int64{1, 2, 1}, []int64{(*above)[0].Seq, (*above)[1].Seq, (*above)[2].Seq})

	subscription.Cancel()
	collect(t, child, "*")
}

func TestAStuckOrPanickingSubscriberHarmsNobody(t *testing.T) {
	b, release := bus.New(0), make(chan struct{})
	stuck, err := b.Subscribe("*", func(event.Event) { <-release })
	require.NoError(t, err)
	panicking, err := b.Subscribe("*", func(event.Event) { panic("boom") })
	require.NoError(t, err)
	got, healthy := collect(t, b, "*")
	payload := strings.Repeat("x", bus.MaxBacklog/8)
	for range 10 {
		b.Publish(&event.Event{Name: "e", Payload: payload})
		require.NoError(t, healthy.Wait(t.Context()))
		require.NoError(t, panicking.Wait(t.Context()))
	}
	require.Len(t, *got, 10)
	require.EqualValues(t, 10, panicking.Panics())
	require.EqualValues(t, 2, stuck.Missed())
	close(release)
	require.NoError(t, b.Wait(t.Context()))
}

func Example() {
	root := bus.New(0)
	if _, err := root.Subscribe("tool.*", func(e event.Event) { fmt.Println(e.Seq, e.Name) }); err != nil {
		fmt.Println(err)
	}
	root.Child(0).Publish(&event.Event{Name: "tool.call.start"})
	if err := root.Wait(context.Background()); err != nil {
		fmt.Println(err)
	}
	// Output: 1 tool.call.start
}
