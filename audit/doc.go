// Package audit is the append-only log: the stored [Record], the [Provider] that keeps it, and
// the [Log], which adds what every provider needs: de-duplication, group commit and the Merkle tree.
//
// The bytes that are stored and hashed are described in docs/format.md.
package audit
