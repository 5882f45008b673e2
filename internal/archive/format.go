// Package archive writes and reads records exactly as they are hashed, as JSON lines that prove
// themselves: the hashes of the records left out stand between them. A backup is an archive of
// every record, and a bundle one of some. docs/format.md describes the lines.
package archive

import (
	"bytes"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/tlog"
)

// The formats that a header names.
const (
	Backup = "swarmkit-backup"
	Bundle = "swarmkit-bundle"
	// Records has no hashes and proves nothing. It only travels from a server to a command.
	Records = "swarmkit-records"
)

const version = 1

// Header is an archive's first line.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Checkpoint is what the archive's records are proved against, and Key who signed it.
	Checkpoint string `json:"checkpoint,omitzero"`
	Key        string `json:"key,omitzero"`
	// State is the store's keyed state, and DigestKey the workspace's. Only a backup has them.
	State     map[string][]byte `json:"state,omitzero"`
	DigestKey []byte            `json:"digest_key,omitzero"`
}

// line has exactly one field set.
type line struct {
	Envelope *envelopeLine `json:"envelope,omitzero"`
	Record   *recordLine   `json:"record,omitzero"`
	Subtree  *subtreeLine  `json:"subtree,omitzero"`
	Total    *totalLine    `json:"total,omitzero"`
}

// IsRecord reports whether a line, as a [Writer] wrote it, is that of a record.
func IsRecord(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"record":`)) }

// Numbers that can pass 2^53 are strings, which every JSON reader keeps exact.

type envelopeLine struct {
	ID       int64    `json:"id"`
	Received int64    `json:"received_ns,string"`
	Salt     [16]byte `json:"salt"`
	Resource string   `json:"resource"`
	Text     string   `json:"text"`
}

type recordLine struct {
	Position int64     `json:"position"`
	Envelope int64     `json:"envelope"`
	ID       uuid.UUID `json:"id"`
	Name     string    `json:"name"`
	Time     int64     `json:"time_ns,string"`
	Seq      int64     `json:"seq,string"`
	Payload  string    `json:"payload"`
}

type subtreeLine struct {
	Level int       `json:"level"`
	Index int64     `json:"index"`
	Hash  tlog.Hash `json:"hash"`
}

// totalLine ends an archive, so that one which is cut short is known.
type totalLine struct {
	Records int64 `json:"records"`
	// Root is that of the whole tree, which in a backup may reach past the checkpoint.
	Root tlog.Hash `json:"root"`
}
