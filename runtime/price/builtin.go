package price

import (
	"cmp"
	_ "embed"
	"encoding/csv"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:embed list.csv
var builtinList string

// builtin is read on the first call that needs a price, which most commands never make.
var builtin = sync.OnceValue(func() *book {
	reader := csv.NewReader(strings.NewReader(builtinList))
	reader.Comment = '#'
	b := newBook(SourceBuiltin)
	for _, row := range must(reader.ReadAll()) {
		number := func(column int, otherwise string) float64 {
			return must(strconv.ParseFloat(cmp.Or(row[column], otherwise), 64))
		}
		r := rate{
			from: must(time.Parse(time.DateOnly, cmp.Or(row[2], "0001-01-01"))), above: int64(number(3, "0")),
			input: number(4, ""), output: number(5, ""), cacheRead: number(6, row[4]), cacheWrite: number(7, row[4]),
		}
		provider, sole := strings.CutSuffix(row[0], anyProvider)
		for model := range strings.FieldsSeq(row[1]) {
			b.add(key{provider, modelID(model)}, r)
			if sole {
				b.add(key{anyProvider, modelID(model)}, r)
			}
		}
	}
	return b
})

func must[T any](value T, err error) T {
	if err != nil {
		panic("price: list.csv: " + err.Error())
	}
	return value
}
