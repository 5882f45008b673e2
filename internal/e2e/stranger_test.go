package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	bin "encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// strangersVerify checks a bundle as docs/format.md describes it, with the standard library alone.
// It returns the payloads that it has proved.
func strangersVerify(bundle, key string) (payloads []string, err error) {
	type envelope struct {
		ID             int64
		Received       int64 `json:"received_ns,string"`
		Salt           []byte
		Resource, Text string
	}
	type node struct {
		Level int
		Hash  []byte
	}
	hash := func(parts ...[]byte) []byte {
		sum := sha256.Sum256(slices.Concat(parts...))
		return sum[:]
	}
	var checkpoint string
	var stack []node
	var size int64
	envelopes := map[int64]envelope{}
	for text := range strings.Lines(bundle) {
		var line struct {
			Checkpoint string
			Envelope   *envelope
			Subtree    *node
			Record     *struct {
				Position, Envelope int64
				ID, Name, Payload  string
				Time               int64 `json:"time_ns,string"`
				Seq                int64 `json:"seq,string"`
			}
		}
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			return nil, err
		}
		if checkpoint += line.Checkpoint; line.Envelope != nil {
			envelopes[line.Envelope.ID] = *line.Envelope
		}
		next := line.Subtree
		if r := line.Record; r != nil {
			e, leaf := envelopes[r.Envelope], []byte{0, 1}
			for _, n := range []int64{r.Position, e.Received, r.Time, r.Seq} {
				leaf = bin.BigEndian.AppendUint64(leaf, uint64(n))
			}
			id, _ := hex.DecodeString(strings.ReplaceAll(r.ID, "-", ""))
			if r.Position != size+1 || len(id) != 16 || len(e.Salt) != 16 {
				return nil, errors.New("a malformed record")
			}
			next = &node{Hash: hash(leaf, id, hash(hash([]byte(e.Resource)), []byte(e.Text)), hash(e.Salt, []byte(r.Payload)), []byte(r.Name))}
			payloads = append(payloads, r.Payload)
		}
		if next == nil {
			continue
		} else if size%(1<<next.Level) != 0 || len(next.Hash) != 32 {
			return nil, errors.New("a subtree out of place")
		}
		size, stack = size+1<<next.Level, append(stack, *next)
		for n := len(stack); n > 1 && stack[n-2].Level == stack[n-1].Level; n-- {
			stack = append(stack[:n-2], node{stack[n-1].Level + 1, hash([]byte{1}, stack[n-2].Hash, stack[n-1].Hash)})
		}
	}
	root := stack[len(stack)-1].Hash
	for _, left := range slices.Backward(stack[:len(stack)-1]) {
		root = hash([]byte{1}, left.Hash, root)
	}

	keyParts := strings.SplitN(key, "+", 3)
	public, _ := base64.StdEncoding.DecodeString(keyParts[2])
	body, signatureLine, _ := strings.Cut(checkpoint, "\n\n")
	signature, _ := base64.StdEncoding.DecodeString(strings.Fields(signatureLine)[2])
	if !bytes.Equal(signature[:4], hash([]byte(keyParts[0]+"\n"), public)[:4]) || !ed25519.Verify(public[1:], []byte(body+"\n"), signature[4:]) {
		return nil, errors.New("a bad signature")
	}
	if body != keyParts[0]+"\n"+strconv.FormatInt(size, 10)+"\n"+base64.StdEncoding.EncodeToString(root) {
		return nil, errors.New("another tree")
	}
	return payloads, nil
}
