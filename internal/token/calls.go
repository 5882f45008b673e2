package token

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// Routes holds the calls that a [Keyring] serves.
var Routes api.Routes[*Keyring]

// Changing tokens takes every permission, so that nobody can make one that may do more than they may.
var (
	Create = api.Define(&Routes, "token/create", api.All, (*Keyring).create)
	List   = api.Define(&Routes, "token/list", api.Control, (*Keyring).list)
	Revoke = api.Define(&Routes, "token/revoke", api.All, (*Keyring).revoke)
)

// CreateRequest describes a new token. The caller makes the secret, which so never travels.
type CreateRequest struct {
	Name string   `json:"name"`
	May  []string `json:"may"`
	Hash string   `json:"sha256"`
}

// RevokeRequest names a token.
type RevokeRequest struct {
	Name string `json:"name"`
}

// change is the payload of token_created and token_revoked.
type change struct {
	Name string   `json:"name"`
	May  []string `json:"may"`
	By   string   `json:"by_user"`
}

func (k *Keyring) create(ctx context.Context, req CreateRequest) (Info, error) {
	if err := (workspace.Token{Name: req.Name, May: req.May}).Validate(); err != nil {
		return Info{}, api.Invalid("%v", err)
	}
	if sum, err := hex.DecodeString(req.Hash); err != nil || len(sum) != sha256.Size || req.Hash != strings.ToLower(req.Hash) {
		return Info{}, api.Invalid("sha256 must be the secret's hash in lower-case hex")
	}
	all, err := k.load(ctx)
	if err != nil {
		return Info{}, err
	}
	for hash, info := range all {
		switch taken := info.Name == req.Name && info.RevokedAt.IsZero(); {
		case taken && hash == req.Hash:
			return info, nil
		case taken:
			return Info{}, api.Errorf(http.StatusConflict, "there is a token named %s; revoke it first, or choose another name", req.Name)
		case hash == req.Hash:
			return Info{}, api.Errorf(http.StatusConflict, "that secret has been used before")
		}
	}
	info := Info{Kind: "token", Name: req.Name, May: req.May, CreatedBy: api.CallerOf(ctx).Name, CreatedAt: time.Now().UTC()}
	// The event comes first, so that no token is ever in force without one.
	if err := k.record(ctx, semconv.TokenCreated, req.Hash, change{info.Name, info.May, info.CreatedBy}); err != nil {
		return Info{}, err
	}
	return info, k.save(ctx, req.Hash, info)
}

func (k *Keyring) list(ctx context.Context, _ struct{}) ([]Info, error) {
	all, err := k.load(ctx)
	return slices.SortedFunc(maps.Values(all), func(a, b Info) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.CreatedAt.Compare(b.CreatedAt))
	}), err
}

func (k *Keyring) revoke(ctx context.Context, req RevokeRequest) (latest Info, err error) {
	by := api.CallerOf(ctx).Name
	ctx = context.WithoutCancel(ctx) // a token that revokes itself ends its own request
	all, err := k.load(ctx)
	if err != nil {
		return latest, err
	}
	for hash, info := range all {
		if info.Name != req.Name {
			continue
		} else if info.Configured {
			return latest, api.Errorf(http.StatusConflict, "%s is in workspace.yaml: remove it there, and restart the server", req.Name)
		}
		// The token goes first, so that it is out of force even if the log cannot be written.
		if info.RevokedAt.IsZero() {
			info.RevokedBy, info.RevokedAt = by, time.Now().UTC()
			if err := k.save(ctx, hash, info); err != nil {
				return latest, err
			}
		}
		if err := k.record(ctx, semconv.TokenRevoked, hash, change{info.Name, info.May, info.RevokedBy}); err != nil {
			return latest, err
		}
		if info.RevokedAt.After(latest.RevokedAt) {
			latest = info
		}
	}
	if latest.Name == "" {
		return latest, api.Errorf(http.StatusNotFound, "there is no token named %q; `swarmkit token list` lists them", req.Name)
	}
	return latest, nil
}
