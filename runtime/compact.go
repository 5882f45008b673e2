package swarmkit

import (
	"context"
	"strconv"

	"github.com/swarmkit/swarmkit/semconv"
)

// Compaction describes a history that is about to be summarised.
type Compaction struct {
	Tokens, Messages int
	// Threshold is the size whose passing set off an automatic compaction.
	Threshold int
	// Manual marks a compaction that was asked for: ByTool if a tool did, and for Reason.
	Manual, ByTool bool
	Reason         string
}

// Compact records a compaction. Body replaces the history and returns its new size in tokens. Model
// calls in it are also reported as compaction.llm.*; their tokens count once.
func Compact(ctx context.Context, c Compaction, body func(context.Context) (tokensAfter int, err error)) error {
	parent, err := nextStep(ctx)
	if err != nil {
		return err
	}
	var number int
	parent.update(func() {
		parent.run.compactions++
		number = parent.run.compactions
	})
	kind, phase, opening, applied := "auto", semconv.PhaseAutoCompact, semconv.CompactionAutoStart, semconv.CompressionAuto
	payload := fields().int("tokens_before", int64(c.Tokens)).count("message_count_before", c.Messages)
	if c.Manual {
		kind, phase, opening, applied = "manual", semconv.PhaseManualCompact, semconv.CompactionManualStart, semconv.CompressionManual
		payload = payload.bool("requested_by_tool", c.ByTool).text("reason", c.Reason)
	} else {
		payload = payload.count("threshold", c.Threshold)
	}
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeCompaction}, "compact:"+parent.run.ID+":"+strconv.Itoa(number), phase)
	s.emit(opening, payload)
	_, err = perform(s, body, func(e ending, after int) {
		if e.err == nil {
			s.emit(applied, fields().int("tokens_before", int64(c.Tokens)).int("tokens_after", int64(after)))
		}
		s.emitLast(semconv.CompactionEnd, fields().text("kind", kind).text("status", string(e.status)).failure(e).int("duration_ms", e.duration))
	})
	return err
}
