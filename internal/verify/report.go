// Package verify checks a log against its checkpoints, and says where any damage is. It only reads.
package verify

import (
	"fmt"

	"github.com/swarmkit/swarmkit/audit"
)

// maxProblems is how many problems a report lists.
const maxProblems = 100

// Problem is something that is not as it was written.
type Problem struct {
	Kind string `json:"kind"`
	// From and Through are the first and last position that it may concern, if it concerns any.
	From    int64  `json:"from_position,omitempty"`
	Through int64  `json:"through_position,omitempty"`
	RunID   string `json:"run_id,omitempty"`
	What    string `json:"problem"`
}

func at(r audit.Range, runID, format string, args ...any) Problem {
	return Problem{"problem", r.After + 1, r.Through, runID, fmt.Sprintf(format, args...)}
}

func atRecord(r *audit.Record, what string) Problem {
	return at(audit.Range{After: r.Position - 1, Through: r.Position}, r.RunID, "%s", what)
}

func anywhere(what string) Problem { return Problem{Kind: "problem", What: what} }

// Where returns the positions in words, or "".
func (p Problem) Where() string {
	switch {
	case p.From == 0 && p.Through == 0:
		return ""
	case p.From == p.Through:
		return fmt.Sprint("position ", p.From)
	}
	return fmt.Sprintf("positions %d to %d", p.From, p.Through)
}

// Summary is the verdict.
type Summary struct {
	Kind   string `json:"kind"`
	Intact bool   `json:"intact"`
	// Log is the origin in the log's checkpoints.
	Log     string `json:"log"`
	Records int64  `json:"records"`
	Pruned  int64  `json:"pruned_through"`
	Head    int64  `json:"head"`
	// Signed is the size of the largest checkpoint that the log bears out, and SignedElsewhere that
	// of the largest which did not come from the state folder.
	Signed          int64 `json:"signed_through"`
	SignedElsewhere int64 `json:"signed_elsewhere_through"`
	// LocalOnly is set when no checkpoint from elsewhere was borne out.
	LocalOnly bool `json:"local_checkpoints_only"`
	// Keys signed those checkpoints.
	Keys []string `json:"keys"`
	// Derived is the position through which the derived tables were checked.
	Derived  int64 `json:"derived_through"`
	Problems int   `json:"problems"`
}

// Report is the result of a check.
type Report struct {
	Summary Summary
	// Problems are the first of those that Summary counts.
	Problems []Problem
	// Remarks say what the check could not show.
	Remarks []string
}

func (r *Report) add(p Problem) {
	if n := len(r.Problems); n > 0 && p.From > 0 {
		if last := &r.Problems[n-1]; last.What == p.What && last.RunID == p.RunID && p.From >= last.From && p.From <= last.Through+1 {
			last.Through = max(last.Through, p.Through)
			return
		}
	}
	if r.Summary.Problems++; len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, p)
	}
}

func (r *Report) remark(format string, args ...any) {
	r.Remarks = append(r.Remarks, fmt.Sprintf(format, args...))
}

// explains reports whether damage that is known already lies in a range.
func (r *Report) explains(in audit.Range) bool {
	for _, p := range r.Problems {
		if p.From <= in.Through && p.Through > in.After {
			return true
		}
	}
	return len(r.Problems) == maxProblems
}
