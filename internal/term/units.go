package term

import (
	"fmt"
	"strconv"
	"time"

	"github.com/swarmkit/swarmkit/semconv"
)

// Duration writes a duration with about three digits, such as 840ms, 1.2s or 19m42s.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Age writes how long ago something was, in its largest unit.
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return Duration(d)
}

// Count writes a count briefly, such as 950, 12.4k or 3.1M.
func Count(n int64) string {
	switch {
	case n < 10_000:
		return strconv.FormatInt(n, 10)
	case n < 1_000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// Dollars writes a cost. An unknown one is a question mark, never zero.
func Dollars(usd *float64) string {
	switch {
	case usd == nil:
		return "?"
	case *usd > 0 && *usd < 0.0001:
		return "<$0.0001"
	case *usd > 0 && *usd < 1:
		return fmt.Sprintf("$%.4f", *usd)
	}
	return fmt.Sprintf("$%.2f", *usd)
}

// AtLeast marks a total that omits something. One that omits everything is unknown.
func AtLeast(total string, omits bool) string {
	if omits && total == "0" {
		return "?"
	}
	if omits && total != "?" {
		return "≥" + total
	}
	return total
}

// Plural writes a count with its noun.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// StatusStyle returns the style in which a status is shown.
func StatusStyle(status semconv.Status) Style {
	switch status {
	case semconv.StatusCompleted:
		return Green
	case semconv.StatusFailed, semconv.StatusTimeout:
		return Red
	case semconv.StatusRunning:
		return Cyan
	default:
		return Yellow
	}
}
