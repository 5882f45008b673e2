// Package bloom remembers, in fixed memory, which hashes may have been seen.
package bloom

// words makes a filter 4 MiB. A false hit costs its user one read, so a full filter is slow, not wrong.
const words = 1 << 19

// Filter is a Bloom filter over keys that are already hashes. Each key lies in one word.
// The zero value is empty.
type Filter struct{ bits *[words]uint64 }

func locate(key int64) (word, mask uint64) {
	k := uint64(key)
	for shift := 20; shift < 56; shift += 6 {
		mask |= 1 << (k >> shift & 63)
	}
	return k % words, mask
}

// Add records a key.
func (f *Filter) Add(key int64) {
	if f.bits == nil {
		f.bits = new([words]uint64)
	}
	word, mask := locate(key)
	f.bits[word] |= mask
}

// MayHold is false only for a key that was never added.
func (f *Filter) MayHold(key int64) bool {
	word, mask := locate(key)
	return f.bits != nil && f.bits[word]&mask == mask
}
