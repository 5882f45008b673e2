// Package checkpoint signs the state of the log's Merkle tree, and keeps what it signed outside
// the store. A checkpoint is a signed note in the form of https://c2sp.org/tlog-checkpoint.
package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// FileName is the latest checkpoint's name in the state folder.
	FileName = "checkpoint"
	// suffix ends the name of each copy in a folder.
	suffix = ".checkpoint"
	// maxBytes is far more than a checkpoint with many signatures takes.
	maxBytes = 64 << 10
)

// Checkpoint is a tree's size and root hash, as someone signed them.
type Checkpoint struct {
	// Origin names the log.
	Origin string
	tlog.Tree
	// Note is the whole text, with its signatures.
	Note string
	// Source says where it was found.
	Source string
}

// OriginOf returns the origin of the log with that id.
func OriginOf(logID string) string { return "swarmkit/" + logID }

// Parse reads a checkpoint without checking who signed it.
func Parse(text, source string) (Checkpoint, error) {
	// Mail and editors change line ends and the space around a text.
	text = strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) + "\n"
	c := Checkpoint{Note: text, Source: source}
	_, err := note.Open([]byte(text), nil)
	if signed, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		if lines := strings.Split(signed.Note.Text, "\n"); len(lines) > 3 {
			var sizeErr error
			c.Origin = lines[0]
			c.N, sizeErr = strconv.ParseInt(lines[1], 10, 64)
			if c.Hash, err = tlog.ParseHash(lines[2]); err == nil && sizeErr == nil && c.N >= 0 {
				return c, nil
			}
		}
	}
	return Checkpoint{}, fmt.Errorf("%s is not a signed checkpoint", source)
}

// SignedBy returns the first of the public keys that signed the checkpoint, or "".
func (c Checkpoint) SignedBy(keys []string) string {
	for _, key := range keys {
		if verifier, err := note.NewVerifier(key); err == nil {
			if _, err := note.Open([]byte(c.Note), note.VerifierList(verifier)); err == nil {
				return key
			}
		}
	}
	return ""
}

// ReadFile reads the checkpoint in a file.
func ReadFile(path string) (Checkpoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return Checkpoint{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxBytes))
	if err != nil {
		return Checkpoint{}, err
	}
	return Parse(string(text), path)
}

// ReadAll reads the checkpoint in a file, or those that were copied to a folder. It returns those
// that it could read also when there is an error.
func ReadAll(path string) (all []Checkpoint, err error) {
	paths := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		paths = nil
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), suffix) {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, path := range paths {
		if c, failed := ReadFile(path); failed != nil {
			err = errors.Join(err, failed)
		} else {
			all = append(all, c)
		}
	}
	return all, err
}

// WriteFile durably replaces a file with the checkpoint.
func (c Checkpoint) WriteFile(path string) error {
	return renameio.WriteFile(path, []byte(c.Note), 0o644, renameio.WithTempDir(filepath.Dir(path)))
}
