package duck

import (
	"fmt"
	"unsafe"
)

// Each calls each with every row of the table, in bounded memory. The row is reused. Call it
// within [DB.Transaction] if the table can change, but not one that has added rows: their ids lie
// far past the others.
func (t *Table[T]) Each(c *Conn, each func(*T)) error {
	// DuckDB builds a result in full, so the table is read in slices.
	const slice = 32 << 10
	var last int64
	err := c.Query(func(r *Row) { last = r.Int() }, "SELECT max(rowid) FROM "+t.Name)
	var row T
	for from := int64(0); err == nil && from <= last; from += slice {
		err = c.Query(func(r *Row) {
			for _, f := range t.fields {
				f.read(r, unsafe.Add(unsafe.Pointer(&row), f.offset))
			}
			each(&row)
		}, fmt.Sprintf("SELECT %s FROM %s WHERE rowid >= %d AND rowid < %d", t.Columns, t.Name, from, from+slice))
	}
	return err
}
