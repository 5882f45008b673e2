package trigger

import (
	"context"
	"fmt"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/swarmkit/swarmkit/audit"
)

// late is how long after its time a firing counts as missed. A restart or a failover takes less.
const late = time.Minute

// SeenPrefix starts the state key of each schedule. Its value is the time through which the
// schedule has been dealt with, by whichever node.
const SeenPrefix = "trigger/seen/"

func (s *Set) startSchedule(t *trigger) error {
	schedule, err := t.Schedule()
	if err == nil {
		s.GoAlone("trigger/"+t.ID, func(ctx context.Context) {
			for ctx.Err() == nil {
				if err := s.keepSchedule(ctx, t, schedule); err != nil && ctx.Err() == nil {
					s.Missed(t.ID, "cron", err)
					sleepUntil(ctx, time.Now().Add(late/4))
				}
			}
		})
	}
	return err
}

// keepSchedule waits for the next firing, and deals with it.
func (s *Set) keepSchedule(ctx context.Context, t *trigger, schedule cron.Schedule) error {
	mark := func() error {
		return s.Log.SetState(ctx, SeenPrefix+t.ID, time.Now().UTC().AppendFormat(nil, time.RFC3339Nano))
	}
	stored, err := audit.StateValue(ctx, s.Log, SeenPrefix+t.ID)
	var seen time.Time
	if err != nil {
		return err
	} else if seen.UnmarshalText(stored) != nil {
		return mark() // a new schedule starts now
	}
	due := Next(schedule, seen)
	if due.IsZero() {
		<-ctx.Done()
	}
	if !sleepUntil(ctx, due) {
		return nil
	}
	// Marked first: a crash may cost a firing, but never repeats one.
	if err := mark(); err != nil {
		return err
	}
	if time.Since(due) > late && !t.CatchUp {
		s.Missed(t.ID, "cron", fmt.Errorf("no server was running when it came due, first at %s", due.UTC().Format(time.RFC3339)))
	} else {
		_, _ = s.Fire(ctx, "cron", Firing{ID: t.ID}) // a failure is reported as missed
	}
	return nil
}

// Next is when the schedule is next due. A time of day that comes twice, as the clocks go back,
// fires once; a schedule for every hour goes on through both.
func Next(schedule cron.Schedule, after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	due := schedule.Next(after)
	spec, ok := schedule.(*cron.SpecSchedule)
	for ok && spec.Hour&everyHour != everyHour && !due.IsZero() && isRepeat(due.In(spec.Location)) {
		due = schedule.Next(due)
	}
	return due
}

// isRepeat reports whether the clocks showed this time once already before they went back.
func isRepeat(t time.Time) bool {
	change, _ := t.ZoneBounds()
	_, now := t.Zone()
	_, before := change.Add(-time.Second).Zone()
	return t.Sub(change) < time.Duration(before-now)*time.Second
}

// sleepUntil goes by the wall clock, which a timer does not follow while the machine sleeps.
func sleepUntil(ctx context.Context, due time.Time) bool {
	for due = due.Round(0); time.Now().Before(due); {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(time.Until(due), late/4)):
		}
	}
	return ctx.Err() == nil
}
