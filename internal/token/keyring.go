// Package token says who a network caller is. Only hashes of the secrets are kept, in the
// provider's state, where every server of a fleet sees them.
package token

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

const (
	statePrefix = "token/"
	// shortestSecret keeps a configured secret out of reach of guessing, which nothing else slows.
	shortestSecret = 24
	// A server of a fleet looks for the others' changes every refreshEvery. If it cannot for
	// trustedFor, it takes no token: one may have been revoked.
	refreshEvery = 250 * time.Millisecond
	trustedFor   = 5 * time.Second
)

// NewSecret returns a token's secret, which has 256 random bits and a prefix that scanners can find.
func NewSecret() string { return "swk_" + rand.Text() + rand.Text() }

// Hash returns what is kept of a secret. Secrets are random, so a fast hash is enough.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Info describes a token.
type Info struct {
	Kind string   `json:"kind"`
	Name string   `json:"name"`
	May  []string `json:"may"`
	// Configured is set for a token of workspace.yaml.
	Configured bool      `json:"configured,omitempty"`
	CreatedBy  string    `json:"created_by,omitempty"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	RevokedBy  string    `json:"revoked_by,omitempty"`
	RevokedAt  time.Time `json:"revoked_at,omitzero"`
}

// permission includes reading in control, since nobody should answer what they cannot see.
func (i Info) permission() (may api.Permission) {
	for _, name := range i.May {
		may |= map[string]api.Permission{"write": api.Write, "read": api.Read, "control": api.Control | api.Read}[name]
	}
	return may
}

// grant is a token that is in force.
type grant struct {
	caller api.Caller
	life   context.Context
	revoke context.CancelFunc
}

// Recorder writes an event about a token, once however often it is called for the same hash.
type Recorder func(ctx context.Context, name, hash string, payload any) error

// Keyring holds a log's tokens. It is safe for concurrent use.
type Keyring struct {
	log    *audit.Log
	record Recorder
	// configured holds the tokens of workspace.yaml, by hash.
	configured map[string]Info

	// loading orders reloads, so that an older state never replaces a newer one.
	loading sync.Mutex
	mu      sync.RWMutex
	grants  map[string]grant
	loaded  time.Time
}

// Open reads the tokens. Those of workspace.yaml need their secrets only in a process that listens
// on the network.
func Open(ctx context.Context, ws *workspace.Workspace, listening bool, log *audit.Log, record Recorder) (*Keyring, error) {
	k := &Keyring{log: log, record: record, configured: map[string]Info{}}
	for i, token := range ws.Tokens {
		secret, err := NewSecret(), error(nil)
		if listening {
			if secret, err = ws.Secret(token.SecretRef); err != nil {
				return nil, fmt.Errorf("tokens[%d].secret_ref: %w", i, err)
			}
		}
		if secret = strings.TrimSpace(secret); len(secret) < shortestSecret {
			return nil, fmt.Errorf("tokens[%d]: the secret is shorter than %d characters; `openssl rand -hex 32` makes one", i, shortestSecret)
		}
		if other, ok := k.configured[Hash(secret)]; ok {
			return nil, fmt.Errorf("tokens[%d] has the same secret as %s", i, other.Name)
		}
		k.configured[Hash(secret)] = Info{Kind: "token", Name: token.Name, May: token.May, Configured: true}
	}
	_, err := k.load(ctx)
	return k, err
}

// load puts the stored tokens in force, and returns all there have been, by hash.
func (k *Keyring) load(ctx context.Context) (map[string]Info, error) {
	k.loading.Lock()
	defer k.loading.Unlock()
	began := time.Now()
	state, err := k.log.State(ctx, statePrefix)
	if err != nil {
		return nil, err
	}
	all := map[string]Info{}
	for key, value := range state {
		var info Info
		if err := json.Unmarshal(value, &info); err != nil {
			return nil, fmt.Errorf("a stored token cannot be read: %w", err)
		}
		all[strings.TrimPrefix(key, statePrefix)] = info
	}
	for hash, info := range k.configured {
		if _, stored := all[hash]; !stored {
			all[hash] = info
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	before := k.grants
	k.grants, k.loaded = map[string]grant{}, began
	for hash, info := range all {
		if !info.RevokedAt.IsZero() {
			continue
		}
		g, known := before[hash]
		if delete(before, hash); !known {
			g.caller = api.Caller{Name: info.Name, May: info.permission()}
			g.life, g.revoke = context.WithCancel(context.Background())
		}
		k.grants[hash] = g
	}
	for _, g := range before {
		g.revoke()
	}
	return all, nil
}

// Refresh takes in what the other servers of a fleet change, until ctx ends.
func (k *Keyring) Refresh(ctx context.Context) {
	for k.log.IsShared() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshEvery):
		}
		attempt, cancel := context.WithTimeout(ctx, trustedFor)
		_, _ = k.load(attempt) // Identify tells callers of an outage
		cancel()
	}
}

// Identify returns the caller that a secret stands for, and a context that ends when it is revoked.
func (k *Keyring) Identify(ctx context.Context, secret string) (api.Caller, context.Context, error) {
	hash := Hash(secret)
	lookUp := func() (grant, time.Duration) {
		k.mu.RLock()
		defer k.mu.RUnlock()
		return k.grants[hash], time.Since(k.loaded)
	}
	g, age := lookUp()
	// Another server may have made it a moment ago. The age bounds the reads that strangers can cause.
	if k.log.IsShared() && g.life == nil && age > 20*time.Millisecond && age < trustedFor {
		_, _ = k.load(ctx) // what is known then stands
		g, age = lookUp()
	}
	switch {
	case k.log.IsShared() && age > trustedFor:
		return api.Caller{}, nil, api.Errorf(http.StatusServiceUnavailable, "tokens cannot be checked while the store is away")
	case g.life == nil:
		return api.Caller{}, nil, api.Errorf(http.StatusUnauthorized, "the token is unknown or has been revoked")
	}
	return g.caller, g.life, nil
}

// Empty reports whether no token is in force.
func (k *Keyring) Empty() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return len(k.grants) == 0
}

func (k *Keyring) save(ctx context.Context, hash string, info Info) error {
	value, err := json.Marshal(info)
	if err == nil {
		err = k.log.SetState(ctx, statePrefix+hash, value)
	}
	if err == nil {
		_, err = k.load(ctx)
	}
	return err
}
