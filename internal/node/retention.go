package node

import (
	"context"
	"errors"
	"sort"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/internal/trigger"
	"github.com/swarmkit/swarmkit/internal/verify"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// retainEvery is how often a server looks for records that are past their time.
const retainEvery = time.Hour

func (n *Node) startRetention(ctx context.Context) error {
	if n.Log.IsShared() && !n.Server {
		return nil // a command on someone's own machine does not have the fleet's settings
	}
	// On a full disk this fails, and the node must still start and answer queries.
	recorded := n.recordSettings(ctx) == nil
	pass := func(ctx context.Context) error {
		if !recorded {
			if err := n.recordSettings(ctx); err != nil {
				return err
			}
			recorded = true
		}
		return n.retain(ctx, time.Now())
	}
	report, wait := n.reporter("Retention is not running"), time.Duration(0)
	if !n.Server {
		// A command may end before any background work does.
		report(pass(ctx))
		wait = retainEvery
	}
	n.GoAlone("retention", func(ctx context.Context) { repeat(ctx, wait, retainEvery, pass, report) })
	return nil
}

// retain removes the records that arrived more than retention_days before now. Each step is
// harmless twice, and the log tells of the removal before it happens.
func (n *Node) retain(ctx context.Context, now time.Time) error {
	days, err := n.Workspace.RetentionDays()
	if err != nil || days == 0 {
		return err
	}
	bounds, err := n.Log.Bounds(ctx)
	if err != nil {
		return err
	}
	cutoff := now.Add(-time.Duration(days) * 24 * time.Hour)
	through, err := n.lastBefore(ctx, bounds, cutoff.UnixNano())
	if err != nil || through == bounds.Pruned {
		return err
	}
	if err := n.Log.Prune(ctx, bounds.Pruned, nil); errors.Is(err, errors.ErrUnsupported) {
		return nil // the provider keeps all
	}
	// Damage must not leave with the records, nor a forged time send them early.
	signed, err := n.signer.Sign(ctx)
	if err != nil {
		return err
	}
	bounds.Head = signed.N
	if err := verify.Against(ctx, n.Log.Provider, bounds, through, signed); err != nil {
		return err
	}
	if err := n.expireReviews(ctx, through); err != nil {
		return err
	}
	if err := n.markTruncated(ctx, through); err != nil {
		return err
	}
	_, err = n.Record(ctx, Note{Origin: audit.OriginSystem, Name: semconv.LogPruned, ID: n.cutID(through), Payload: struct {
		Through int64  `json:"through_position"`
		Before  string `json:"received_before"`
		Days    int    `json:"retention_days"`
	}{through, cutoff.UTC().Format(audit.TimeFormat), days}})
	if err != nil {
		return err
	}
	if _, err := n.signer.Sign(ctx); err != nil {
		return err
	}
	if err := n.Log.PruneThrough(ctx, through); err != nil {
		return err
	}
	return trigger.Forget(ctx, n.Log, cutoff)
}

// lastBefore returns the last position that was received before a time. A commit's records share
// theirs, so it ends one.
func (n *Node) lastBefore(ctx context.Context, bounds audit.Bounds, cutoff int64) (position int64, err error) {
	isKept := func(i int) bool {
		at := bounds.Pruned + int64(i)
		records, failed := n.Log.Read(ctx, audit.Range{After: at, Through: at + 1})
		if failed == nil && (len(records) != 1 || records[0].Text == "") {
			failed = audit.ErrDamaged
		}
		if failed != nil {
			err = failed
			return true
		}
		return records[0].Received >= cutoff
	}
	if bounds.Head == bounds.Pruned || isKept(0) { // as it nearly always is
		return bounds.Pruned, err
	}
	return bounds.Pruned + int64(sort.Search(int(bounds.Head-bounds.Pruned), isKept)), err
}

// cutID is the id of what is recorded in a run about one cut.
func (n *Node) cutID(through int64) uuid.UUID {
	digest := n.Log.Derive("retention", strconv.FormatInt(through, 10))
	return uuid.UUID(digest[:])
}

func (n *Node) expireReviews(ctx context.Context, through int64) error {
	if _, err := n.Query.Current(ctx); err != nil {
		return err
	}
	rows, err := index.Reviews.Select(ctx, n.Index.DB, "WHERE listening AND state = ? AND position <= ?", scope.ReviewPending, through)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = n.Desk.Expire(ctx, rows[i], "its request was older than retention_days")
	}
	return err
}

// markTruncated adds a record to each run that stays but loses records of its own, and to each
// that stays and heads runs which do. The mark is thus derived from the log like all else.
func (n *Node) markTruncated(ctx context.Context, through int64) error {
	if _, err := n.Query.Current(ctx); err != nil {
		return err
	}
	rows, err := index.Runs.Select(ctx, n.Index.DB, `WHERE listed AND last_position > $1 AND truncated_position <= $1
		AND (first_position <= $1 OR run_id IN (SELECT root_run_id FROM run_rows WHERE first_position <= $1))`, through)
	for i := 0; i < len(rows) && err == nil; i++ {
		_, err = n.Record(ctx, Note{
			Origin: audit.OriginSystem, Name: semconv.RunTruncated, ID: n.cutID(through),
			Envelope: event.Envelope{RunID: rows[i].ID}, Payload: map[string]int64{"through_position": through},
		})
	}
	return err
}
