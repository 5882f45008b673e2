package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// ErrInterrupted means that the server went away during a call. Another may take its place.
var ErrInterrupted = errors.New("the connection to the server was lost")

// Unreachable is what a client's dialler returns when trying again cannot help.
type Unreachable struct{ Err error }

func (u *Unreachable) Error() string { return u.Err.Error() }
func (u *Unreachable) Unwrap() error { return u.Err }

// Client makes calls to one server.
type Client struct {
	HTTP  *http.Client
	URL   string
	Token string
	// Patience is how long a call is repeated while its server is away or busy.
	Patience time.Duration
}

func (c *Client) post(ctx context.Context, name string, req any) (*http.Response, error) {
	body, raw := req.(Bytes)
	if !raw {
		var err error
		if body, err = json.Marshal(req); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+Prefix+name, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.HTTP.Do(request)
	if unreachable, ok := errors.AsType[*Unreachable](err); ok {
		return nil, unreachable.Err
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, interrupted(ctx, failed.Err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	reported := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(reported) != nil || reported.Message == "" {
		reported.Message = fmt.Sprintf("the server answered %s to %s", response.Status, Prefix+name)
	}
	return nil, reported
}

func interrupted(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrInterrupted, cause)
}

// Retry repeats attempt while the server is away or busy, for as long as the client is patient.
// The wait starts anew whenever attempt reports progress.
func (c *Client) Retry(ctx context.Context, attempt func() (progressed bool, err error)) error {
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.MaxInterval = 5*time.Millisecond, time.Second
	var giveUp time.Time
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		progressed, err := attempt()
		if progressed || giveUp.IsZero() {
			giveUp = time.Now().Add(c.Patience)
			pace.Reset()
		}
		if passing := errors.Is(err, ErrInterrupted) || HasStatus(err, http.StatusServiceUnavailable); !passing || time.Now().After(giveUp) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(0))
	return backoff.LastError(err)
}

// Call makes the call.
func (e Endpoint[Req, Resp]) Call(ctx context.Context, c *Client, req Req) (resp Resp, err error) {
	err = c.Retry(ctx, func() (bool, error) {
		response, err := c.post(ctx, e.name, req)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return false, interrupted(ctx, err)
		}
		if raw, ok := any(&resp).(*Bytes); ok {
			*raw = body
			return false, nil
		}
		return false, json.Unmarshal(body, &resp)
	})
	return resp, err
}

// Raw returns the same call, for a caller that passes the answer's JSON on.
func (e Endpoint[Req, Resp]) Raw() Endpoint[Req, Bytes] { return Endpoint[Req, Bytes](e) }

// Read makes the call once. It gives each line, which is valid until the next, to each, with
// whether more have arrived already.
func (s Stream[Req]) Read(ctx context.Context, c *Client, req Req, each func(line []byte, more bool) error) error {
	response, err := c.post(ctx, s.name, req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(make([]byte, 256<<10), 2*event.MaxRequestBytes)
	more := false
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { // a line without its end is a broken stream
		end := bytes.IndexByte(data, '\n')
		if more = end+1 < len(data); end < 0 {
			return 0, nil, nil
		}
		return end + 1, data[:end], nil
	})
	for lines.Scan() {
		switch line := lines.Bytes(); {
		case string(line) == endLine:
			return nil
		case bytes.HasPrefix(line, []byte(errorPrefix)):
			reported := &Error{Status: http.StatusInternalServerError}
			_ = json.Unmarshal(line, reported) // the server encoded it
			return reported
		default:
			if err := each(line, more); err != nil {
				return err
			}
		}
	}
	if lines.Err() != nil {
		return interrupted(ctx, lines.Err())
	}
	return interrupted(ctx, io.ErrUnexpectedEOF)
}
