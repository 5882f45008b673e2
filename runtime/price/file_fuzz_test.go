package price

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPriceFile(f *testing.F) {
	f.Add([]byte(`[{"id":"acme","models":[{"id":"m","match":{"or":[{"equals":"n"}]},"prices":{"input_mtok":1,"output_mtok":{"base":2,"tiers":[{"start":9,"price":3}]}}}]}]`))
	f.Add([]byte(`[{"id":"acme","models":[{"id":"m","prices":[{"constraint":{"start_time":"00:30:00Z","end_time":"16:30:00Z"},"prices":{"input_mtok":null}}]}]}]`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if b, err := fileBook(raw); err == nil {
			require.NotEmpty(t, b.rates)
		}
	})
}
