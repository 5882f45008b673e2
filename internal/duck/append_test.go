package duck

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTextsOfAnyLengthComeBackAndBadOnesAreNeverStored(t *testing.T) {
	db, err := Open("", Options{})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Exec(t.Context(), "CREATE TABLE t (s VARCHAR NOT NULL)"))
	add := func(set func(*NewRow, string), texts ...string) error {
		return db.Transaction(t.Context(), func(c *Conn) error {
			return c.Append("t", len(texts), func(i int, row *NewRow) { set(row, texts[i]) })
		})
	}
	var want, got []string
	for i := range 5000 {
		want = append(want, strings.Repeat(string(rune('a'+i%26)), i%400))
	}
	want = append(want, strings.Repeat("é", textBytes), "after one that is longer than the buffer")
	require.NoError(t, add((*NewRow).Text, want...))
	for _, bad := range []string{"\xff", "a longer text with \xff"} {
		require.Error(t, add((*NewRow).Text, "good", bad))
		require.Error(t, add((*NewRow).ValidText, "good", bad))
	}
	require.NoError(t, db.Query(t.Context(), func(r *Row) { got = append(got, r.Text()) }, "SELECT s FROM t ORDER BY rowid"))
	require.Equal(t, want, got)
}

func TestOtherSQLCannotReadStagedRows(t *testing.T) {
	db, err := Open("", Options{})
	require.NoError(t, err)
	defer db.Close()
	for _, arguments := range []string{"1, 0", "NULL, NULL", "range, -range"} {
		require.ErrorContains(t, db.Exec(t.Context(), "SELECT staged_varchar("+arguments+") FROM range(3)"), "no such rows are staged")
	}
}
