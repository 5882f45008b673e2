package verify

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/archive"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
)

// File checks a bundle or a backup, with no database.
func File(ctx context.Context, in io.Reader, req Request) (*Report, error) {
	r, err := archive.NewReader(in)
	if err == nil && r.Signed == nil {
		err = errors.New("it has no checkpoint")
	}
	if err != nil {
		return nil, fmt.Errorf("the file cannot be verified: %w", err)
	}
	report := &Report{Summary: Summary{Kind: "verify", Log: r.Signed.Origin, LocalOnly: true, Keys: []string{}}}
	if len(req.Keys) > 0 && r.Signed.SignedBy(req.Keys) == "" {
		report.add(anywhere("it is signed by " + r.Key + ", and by none of the keys given"))
	}
	var elsewhere int64
	for _, kept := range req.Checkpoints {
		c, err := checkpoint.Parse(kept.Note, kept.Source)
		if err != nil {
			return nil, err
		}
		r.Expect(c)
		elsewhere = max(elsewhere, c.N)
	}
	if err := r.Each(func(audit.Commit) error { return ctx.Err() }); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		report.add(anywhere(err.Error()))
	}
	summary := &report.Summary
	summary.Records, summary.Head, summary.Intact = r.Records, r.Size(), summary.Problems == 0
	if !summary.Intact {
		return report, nil
	}
	summary.Signed, summary.SignedElsewhere, summary.LocalOnly, summary.Keys = r.Signed.N, elsewhere, elsewhere == 0, []string{r.Key}
	if len(req.Keys) == 0 && summary.LocalOnly {
		report.remark("The key came from the file itself, so anyone could have made it. Give the log's own with --key; the file has %s", r.Key)
	}
	return report, nil
}
