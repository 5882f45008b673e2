package workload

import (
	"math/rand/v2"
	"strings"
)

// vocabulary is how many different words the text has.
const vocabulary = 30_000

// writer makes prose whose words follow Zipf's law, as a language's do, so that it compresses
// like one and never repeats.
type writer struct {
	words []string
	zipf  *rand.Zipf
}

func newWriter(random *rand.Rand) *writer {
	const consonants, vowels = "tnshrdlcmwfgpbvk", "eaoiu"
	w := &writer{words: make([]string, vocabulary), zipf: rand.NewZipf(random, 1.07, 2.7, vocabulary-1)}
	for rank := range w.words {
		length := 2 + random.IntN(3) // common words are short
		for n := rank; n > 30; n /= 8 {
			length += random.IntN(3)
		}
		word := make([]byte, length)
		for i := range word {
			letters := consonants
			if i%2 == 1 {
				letters = vowels
			}
			word[i] = letters[random.IntN(len(letters))]
		}
		w.words[rank] = string(word)
	}
	return w
}

func (w *writer) word() string { return w.words[w.zipf.Uint64()] }

func (w *writer) prose(words int) string {
	var b strings.Builder
	for i := range words {
		if i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(w.word())
	}
	return b.String()
}
