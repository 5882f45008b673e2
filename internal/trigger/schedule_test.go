package trigger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func TestAScheduleFollowsItsZoneThroughClockChanges(t *testing.T) {
	for _, c := range []struct {
		cron, zone, from string
		want             []string
	}{
		{"0 9 * * *", "", "2026-03-28 12:00", []string{"2026-03-29 09:00", "2026-03-30 09:00"}},
		{"0 9 * * *", "Europe/Berlin", "2026-03-27 12:00", []string{"2026-03-28 08:00", "2026-03-29 07:00"}},
		// 02:30 does not exist on 29 March, and comes twice on 25 October.
		{"30 2 * * *", "Europe/Berlin", "2026-03-28 12:00", []string{"2026-03-29 01:30", "2026-03-30 00:30"}},
		{"30 2 * * *", "Europe/Berlin", "2026-10-24 12:00", []string{"2026-10-25 00:30", "2026-10-26 01:30"}},
		{"30 2 * * *", "Europe/Berlin", "2026-10-25 01:10", []string{"2026-10-26 01:30"}},
		{"0,30 2 * * *", "Europe/Berlin", "2026-10-24 12:00", []string{"2026-10-25 00:00", "2026-10-25 00:30", "2026-10-26 01:00"}},
		{"30 * * * *", "Europe/Berlin", "2026-10-25 00:00", []string{"2026-10-25 00:30", "2026-10-25 01:30", "2026-10-25 02:30"}},
	} {
		const layout = "2006-01-02 15:04"
		schedule, err := (&workspace.Trigger{Cron: c.cron, Timezone: c.zone}).Schedule()
		require.NoError(t, err)
		at, err := time.Parse(layout, c.from)
		require.NoError(t, err)
		for _, want := range c.want {
			at = Next(schedule, at)
			require.Equal(t, want, at.UTC().Format(layout), c)
		}
	}
}
