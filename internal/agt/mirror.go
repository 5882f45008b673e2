package agt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// A request takes no further entry past either size. Gateways commonly allow 1 MB.
const (
	batchEntries = 500
	batchBytes   = 512 << 10
)

// errContent means that the same request would be refused again.
var errContent = errors.New("the audit collector refused the content")

type mirror struct {
	url, token, logID string
	client            *http.Client
}

// Follower returns the follower that sends each record to the workspace's collector at least once.
func Follower(ws *workspace.Workspace, logID string) (f follow.Follower[struct{}], err error) {
	config, err := configOf(ws)
	if err != nil {
		return f, err
	}
	m := &mirror{url: strings.TrimSuffix(config.Endpoint, "/") + "/api/v1/audit/batch", logID: logID, client: &http.Client{
		Timeout:       time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if config.TokenRef != "" {
		if m.token, err = ws.Secret(config.TokenRef); err != nil {
			return f, fmt.Errorf("storage.audit.config.token_ref: %w", err)
		}
	}
	return follow.Follower[struct{}]{Name: Provider, Handle: m.handle, Gather: 200 * time.Millisecond}, nil
}

func (m *mirror) handle(ctx context.Context, round follow.Round, _ *struct{}) error {
	for records := round.Records; len(records) > 0; {
		var entries []entry
		entries, records = m.nextBatch(records)
		if err := round.Retry(ctx, func() error { return m.send(ctx, entries) }); err != nil {
			return err
		}
	}
	return nil
}

func (m *mirror) nextBatch(records []audit.Record) (entries []entry, rest []audit.Record) {
	for size := 0; len(records) > 0 && len(entries) < batchEntries && size < batchBytes; records = records[1:] {
		entries, size = append(entries, entryOf(&records[0], m.logID)), size+len(records[0].Payload)
	}
	return entries, records
}

// send narrows a refused batch down to the entry at fault, and sends that without its payload,
// so that one event cannot hold up all that follow it.
func (m *mirror) send(ctx context.Context, entries []entry) error {
	err := m.post(ctx, entries)
	switch {
	case !errors.Is(err, errContent):
		return err
	case len(entries) == 1:
		bare := entries[0]
		bare.Data.Payload, bare.Data.PayloadRefused = nil, true
		return m.post(ctx, []entry{bare})
	}
	if err := m.send(ctx, entries[:len(entries)/2]); err != nil {
		return err
	}
	return m.send(ctx, entries[len(entries)/2:])
}

func (m *mirror) post(ctx context.Context, entries []entry) error {
	body, err := json.Marshal(map[string][]entry{"entries": entries})
	if err != nil {
		return fmt.Errorf("%w: %w", errContent, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if m.token != "" {
		request.Header.Set("Authorization", "Bearer "+m.token)
	}
	response, err := m.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %s", errContent, response.Status)
	case status != http.StatusOK:
		return fmt.Errorf("%s answered %s", m.url, response.Status)
	case err == nil && gjson.GetBytes(answer, "logged").Int() != int64(len(entries)):
		// A login page answers 200 too.
		return fmt.Errorf("%s did not confirm the %d entries: is it the audit collector?", m.url, len(entries))
	}
	return err
}
