package index

import "time"

// Due returns when the review ends as a rejection, and why, which is empty if it has no deadline.
// A deadline that cannot be read has passed: the gate must not stay open for longer than was meant.
func (r *Review) Due() (at time.Time, why string) {
	if r.Deadline == "" || !r.Listening {
		return at, ""
	}
	at, err := time.Parse(time.RFC3339Nano, r.Deadline)
	if err != nil {
		return time.Time{}, "its deadline is not a time such as 2026-04-21T14:02:00Z"
	}
	return at, "its deadline passed"
}
