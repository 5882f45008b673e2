package intake

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// A store repeats these beside many records and reads thousands of them at once, so a long one
// would multiply past its memory.
const (
	labelBytes    = 4 << 10
	resourceBytes = 32 << 10
)

// bounded returns the records, with names, ids and resources cut to their limits. It comes after
// masking, so a cut exposes nothing.
func (b *batch) bounded() []audit.Record {
	var previous *audit.Envelope
	var long, short string
	for i := range b.records {
		r := &b.records[i]
		if r.Name = b.cutLabel(r.Name); r.Envelope == previous {
			continue
		}
		previous = r.Envelope
		for _, value := range r.Values() {
			*value = b.cutLabel(*value)
		}
		if len(r.Resource) > resourceBytes {
			if r.Resource != long {
				long, short = r.Resource, b.cutResource(r.Resource)
			}
			r.Resource = short
		}
	}
	return b.records
}

// marker has a digest of the whole, which keeps different values apart.
func (b *batch) marker(kind, whole string) string {
	return fmt.Sprintf("[CUT:%s:%dB#%s]", kind, len(whole), b.redactor.Digest(whole))
}

func (b *batch) cutLabel(label string) string {
	if len(label) <= labelBytes {
		return label
	}
	return strings.ToValidUTF8(label[:200], "") + b.marker("text", label)
}

// cutResource keeps the shortest attributes, which are those that name the sender.
func (b *batch) cutResource(resource string) string {
	var members []string
	for key, value := range rawjson.Items(resource) {
		members = append(members, key+":"+value)
	}
	slices.SortStableFunc(members, func(x, y string) int { return cmp.Compare(len(x), len(y)) })
	kept := event.AppendQuoted([]byte(`{"swarmkit.resource.cut":`), b.marker("object", resource))
	for _, member := range members {
		if len(kept)+len(member)+2 <= resourceBytes {
			kept = append(append(kept, ','), member...)
		}
	}
	return string(append(kept, '}'))
}
