package duck

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"unicode/utf8"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// textBytes holds a full chunk of usual rows, and is little enough to stay in the processor's cache.
const textBytes = 512 << 10

var textBuffers = sync.Pool{New: func() any { return new([textBytes]byte) }}

type appender struct {
	insert mapping.PreparedStatement
	token  int64
	chunk  mapping.DataChunk
	row    NewRow
}

func (c *Conn) newAppender(table string) (*appender, error) {
	a := &appender{token: rand.Int64()} //nolint:gosec // it is seeded by the system, and used only within this process
	columns, err := c.prepare("FROM " + table)
	if err != nil {
		return nil, err
	}
	defer mapping.DestroyPrepare(&columns)
	types := make([]mapping.LogicalType, mapping.PreparedStatementColumnCount(columns))
	a.row.vectors = make([]vector, len(types))
	for i := range types {
		types[i] = mapping.PreparedStatementColumnLogicalType(columns, mapping.IdxT(i))
		defer mapping.DestroyLogicalType(&types[i])
		a.row.vectors[i].kind = mapping.GetTypeId(types[i])
	}
	if a.insert, err = c.prepare(insertStaged(table, a.token, a.row.vectors)); err != nil {
		return nil, err
	}
	a.chunk = mapping.CreateDataChunk(types)
	return a, nil
}

// flush inserts the chunk's rows, which copies their strings.
func (a *appender) flush() error {
	mapping.DataChunkSetSize(a.chunk, mapping.IdxT(a.row.row))
	defer mapping.DataChunkReset(a.chunk)
	staged.Store(a.token, &a.row)
	defer staged.Delete(a.token)
	return execute(a.insert, nil, a.row.row)
}

func (a *appender) close() {
	mapping.DestroyPrepare(&a.insert)
	mapping.DestroyDataChunk(&a.chunk)
}

// Append adds n rows to a table. fill is called for each and sets all its columns in order.
// Call it within [DB.Transaction], so that a failure leaves no row behind.
func (c *Conn) Append(table string, n int, fill func(i int, row *NewRow)) (err error) {
	if n == 0 {
		return nil
	}
	a := c.appenders[table]
	if a == nil {
		if a, err = c.newAppender(table); err != nil {
			return err
		}
		if c.appenders == nil {
			c.appenders = map[string]*appender{}
		}
		c.appenders[table] = a
	}
	r, capacity := &a.row, int(mapping.VectorSize())
	texts := textBuffers.Get().(*[textBytes]byte)
	var pinner runtime.Pinner
	pinner.Pin(texts)
	defer func() {
		r.texts = nil
		pinner.Unpin()
		textBuffers.Put(texts)
	}()
	for done := 0; done < n; done += r.row {
		r.texts = texts[:0]
		for i := range r.vectors {
			r.vectors[i].load(a.chunk, i)
		}
		for r.row = 0; r.row < min(capacity, n-done) && len(r.texts) < textBytes*15/16; r.row++ {
			r.column = 0
			if fill(done+r.row, r); r.mismatch || r.column != len(r.vectors) {
				return fmt.Errorf("table %s does not have the expected columns", table)
			}
		}
		if err := a.flush(); err != nil {
			return err
		}
	}
	return nil
}

// NewRow writes a row. Each call sets the next column.
type NewRow struct {
	vectors     []vector
	row, column int
	mismatch    bool
	// texts is pinned memory for the chunk's strings, which spares a call to C for each.
	texts []byte
}

func (r *NewRow) next(kind, or mapping.Type) *vector {
	r.column++
	if r.column <= len(r.vectors) {
		if v := &r.vectors[r.column-1]; v.kind == kind || v.kind == or || kind == mapping.TypeAny {
			return v
		}
	}
	r.mismatch = true
	return nil
}

func write[T any](r *NewRow, kind mapping.Type, value T) {
	if v := r.next(kind, kind); v != nil {
		*cell[T](v, r.row) = value
	}
}

// Int sets a BIGINT.
func (r *NewRow) Int(v int64) { write(r, mapping.TypeBigInt, v) }

// Float sets a DOUBLE.
func (r *NewRow) Float(v float64) { write(r, mapping.TypeDouble, v) }

// Bool sets a BOOLEAN.
func (r *NewRow) Bool(v bool) { write(r, mapping.TypeBoolean, v) }

// UUID sets a UUID.
func (r *NewRow) UUID(id [16]byte) {
	write(r, mapping.TypeUUID, hugeint{upper: binary.BigEndian.Uint64(id[:]) ^ 1<<63, lower: binary.BigEndian.Uint64(id[8:])})
}

// Text sets a VARCHAR or BLOB. A VARCHAR that is not UTF-8 becomes NULL, so columns
// that must not lose a value are NOT NULL.
func (r *NewRow) Text(s string) {
	if r.column < len(r.vectors) && r.vectors[r.column].kind == mapping.TypeVarchar && !utf8.ValidString(s) {
		r.Null()
	} else {
		r.ValidText(s)
	}
}

// ValidText is Text for what is known to be UTF-8. Anything else fails the append.
func (r *NewRow) ValidText(s string) { r.Bytes(unsafe.Slice(unsafe.StringData(s), len(s))) }

// Bytes sets a BLOB.
func (r *NewRow) Bytes(b []byte) {
	switch v := r.next(mapping.TypeVarchar, mapping.TypeBlob); {
	case v == nil:
	case len(b) <= inlineText:
		t := cell[text](v, r.row)
		*t = text{length: uint32(len(b))}
		copy(unsafe.Slice(&t.prefix[0], inlineText), b)
	case len(b) <= cap(r.texts)-len(r.texts):
		r.texts = append(r.texts, b...)
		t := cell[text](v, r.row)
		*t = text{length: uint32(len(b)), prefix: [4]byte(b)}
		binary.NativeEndian.PutUint64(t.pointer[:], uint64(uintptr(unsafe.Pointer(&r.texts[len(r.texts)-len(b)]))))
	default:
		bindings.UnsafeVectorAssignStringElementLen(v.handle, mapping.IdxT(r.row), b)
	}
}

// Null sets a column of any type to NULL.
func (r *NewRow) Null() {
	v := r.next(mapping.TypeAny, mapping.TypeAny)
	if v == nil {
		return
	}
	if v.validity == nil {
		mapping.VectorEnsureValidityWritable(v.handle)
		v.validity = mapping.VectorGetValidity(v.handle)
	}
	*(*uint64)(unsafe.Add(v.validity, r.row/64*8)) &^= 1 << (r.row % 64)
}
