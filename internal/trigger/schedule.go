package trigger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	cron "github.com/netresearch/go-cron"
)

// late is how long after its time a firing counts as missed, as when the machine slept.
const late = time.Minute

func (s *Set) startSchedule(t *trigger, background func(func(context.Context))) error {
	schedule, err := t.Schedule()
	if err != nil {
		return err
	}
	// The file's time is that through which the schedule has been dealt with.
	path, began := s.ws.State("triggers", t.ID+".seen"), time.Now()
	mark := func(at time.Time) error {
		return errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, at, at))
	}
	seen := began
	if info, err := os.Stat(path); err == nil && info.ModTime().Before(seen) {
		seen = info.ModTime()
	} else if err := mark(seen); err != nil {
		return err
	}
	background(func(ctx context.Context) {
		for due := Next(schedule, seen); !due.IsZero() && sleepUntil(ctx, due); due = Next(schedule, seen) {
			// Marked first: a crash may cost a firing, but never repeats one.
			seen = time.Now()
			if err := mark(seen); err != nil {
				s.missed(t.ID, "cron", err)
			} else if (due.Before(began) || seen.Sub(due) > late) && !t.CatchUp {
				s.missed(t.ID, "cron", fmt.Errorf("no server was running when it came due, first at %s", due.UTC().Format(time.RFC3339)))
			} else {
				_, _ = s.Fire(ctx, "cron", Firing{ID: t.ID}) // a failure is reported as missed
			}
		}
	})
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
