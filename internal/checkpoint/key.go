package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

const (
	// KeyFile is the secret's name in the state folder.
	KeyFile = "checkpoint.key"
	// keyState starts the state keys that list who has signed. The rest of each is a public key.
	keyState = "checkpoint/key/"
)

// ErrRemoved means that the workspace has signed a checkpoint which is no longer there.
var ErrRemoved = errors.New("the checkpoint has been removed")

// isFleeting reports whether the workspace's log ends with the process.
func isFleeting(ws *workspace.Workspace) bool { return ws.Storage.Audit.Provider == "mock" }

// pathOf keeps a fleeting log's checkpoint apart, where it is evidence against no other log.
func pathOf(ws *workspace.Workspace) string {
	if isFleeting(ws) {
		return ws.State(FileName + ".mock")
	}
	return ws.State(FileName)
}

// keyPair derives the Ed25519 keys for a log from a secret.
func keyPair(secret []byte, origin string) (signing, public string, err error) {
	seed := sha256.Sum256(secret)
	return note.GenerateKey(bytes.NewReader(seed[:]), origin)
}

// secretOf returns the workspace's secret. Unless it may be made, that is nil when there is none.
func secretOf(ws *workspace.Workspace, mayMake bool) ([]byte, error) {
	if ref := ws.Checkpoints.KeyRef; ref != "" {
		const least = 32
		secret, err := ws.Secret(ref)
		if err == nil && len(secret) < least {
			err = fmt.Errorf("the secret must have at least %d random characters", least)
		}
		if err != nil {
			return nil, fmt.Errorf("checkpoints.key_ref: %w", err)
		}
		return []byte(secret), nil
	}
	if _, err := os.Stat(ws.State(KeyFile)); err != nil && !mayMake {
		return nil, nil //nolint:nilerr // an auditor's copy has no key
	}
	return ws.Key(KeyFile)
}

// Local is what a workspace has of its log's checkpoints.
type Local struct {
	Origin string
	// Keys are the public keys that have signed the log, and the workspace's own.
	Keys []string
	// Adopted maps a key to the size of the log that it began to sign with no checkpoint to go by.
	Adopted map[string]int64
	// Latest is nil if there is none.
	Latest *Checkpoint
	// Fault says why there is none although there should be.
	Fault error
}

// Load reads a workspace's latest checkpoint and the log's keys. It changes nothing.
func Load(ctx context.Context, ws *workspace.Workspace, log audit.Reader) (Local, error) {
	id, err := audit.StateValue(ctx, log, audit.StateID)
	if err != nil {
		return Local{}, err
	}
	state, err := log.State(ctx, keyState)
	if err != nil {
		return Local{}, err
	}
	local := Local{Origin: OriginOf(string(id)), Adopted: map[string]int64{}}
	for name, value := range state {
		local.Adopted[strings.TrimPrefix(name, keyState)], _ = strconv.ParseInt(string(value), 10, 64) // only ever shown
	}
	local.Keys = slices.Sorted(maps.Keys(local.Adopted))
	hasSigned := false
	// Someone who only verifies may have no right to the secret.
	if secret, _ := secretOf(ws, false); secret != nil {
		if _, own, err := keyPair(secret, local.Origin); err == nil && !slices.Contains(local.Keys, own) {
			local.Keys = append(local.Keys, own)
		} else if err == nil {
			hasSigned = ws.Checkpoints.KeyRef == "" // a shared key may have signed elsewhere
		}
	}
	switch latest, err := ReadFile(pathOf(ws)); {
	case err == nil:
		local.Latest = &latest
	case !errors.Is(err, fs.ErrNotExist):
		local.Fault = err
	case hasSigned:
		local.Fault = fmt.Errorf("%w: %s", ErrRemoved, pathOf(ws))
	}
	return local, nil
}

// Fits returns an error unless a checkpoint is of this log and one of the keys signed it.
func Fits(c Checkpoint, origin string, keys []string) error {
	switch {
	case c.Origin != origin:
		return fmt.Errorf("%s is of the log %s, and this is %s", c.Source, c.Origin, origin)
	case c.SignedBy(keys) == "":
		return fmt.Errorf("%s has no valid signature by a key of this log", c.Source)
	}
	return nil
}
