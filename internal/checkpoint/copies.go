package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// DefaultEvery is how often a copy is sent unless checkpoints.every says otherwise.
const DefaultEvery = 15 * time.Minute

// Place is somewhere other than the state folder that keeps checkpoints.
type Place struct {
	send func(context.Context, Checkpoint) error
	sent int64
}

// Places returns those that the workspace names.
func Places(ws *workspace.Workspace) (places []*Place, err error) {
	config := ws.Checkpoints
	if config.Directory != "" {
		places = append(places, &Place{send: func(_ context.Context, c Checkpoint) error { return copyTo(ws.Path(config.Directory), c) }})
	}
	if config.URL != "" {
		token := ""
		if config.TokenRef != "" {
			if token, err = ws.Secret(config.TokenRef); err != nil {
				return nil, fmt.Errorf("checkpoints.token_ref: %w", err)
			}
		}
		places = append(places, &Place{send: func(ctx context.Context, c Checkpoint) error { return post(ctx, config.URL, token, c) }})
	}
	return places, nil
}

// Send sends a checkpoint, unless the place has one of that size already.
func (p *Place) Send(ctx context.Context, c Checkpoint) error {
	if c.N == p.sent {
		return nil
	}
	err := p.send(ctx, c)
	if err == nil {
		p.sent = c.N
	}
	return err
}

func copyTo(dir string, c Checkpoint) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// With the hash in its name, no checkpoint takes the place of one that it contradicts.
	path := filepath.Join(dir, fmt.Sprintf("%015d-%x%s", c.N, c.Hash[:16], suffix))
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return c.WriteFile(path)
}

func post(ctx context.Context, address, token string, c Checkpoint) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(c.Note))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// A redirect would turn the POST into a GET, whose success stores nothing.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("checkpoints.url: %w", failed.Err) // the URL may hold a secret
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("checkpoints.url answered %s", response.Status)
	}
	return nil
}
