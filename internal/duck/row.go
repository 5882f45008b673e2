package duck

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// vector is one column of a chunk.
type vector struct {
	handle   mapping.Vector
	kind     mapping.Type
	data     unsafe.Pointer
	validity unsafe.Pointer
}

func (v *vector) load(chunk mapping.DataChunk, column int) {
	v.handle = mapping.DataChunkGetVector(chunk, mapping.IdxT(column))
	v.data, v.validity = mapping.VectorGetData(v.handle), mapping.VectorGetValidity(v.handle)
}

func cell[T any](v *vector, row int) *T {
	var zero T
	return (*T)(unsafe.Add(v.data, uintptr(row)*unsafe.Sizeof(zero)))
}

// text is duckdb_string_t: up to 12 bytes lie in place, and longer values behind the pointer.
type text struct {
	length  uint32
	prefix  [4]byte
	pointer [8]byte
}

const inlineText = 12

// hugeint is how DuckDB keeps a UUID, with the top bit flipped so that it sorts as unsigned.
type hugeint struct{ lower, upper uint64 }

// Row reads the current row of a result. Each call takes the next column; NULL reads as zero.
// A column of another type than the one asked for fails the query.
type Row struct {
	vectors     []vector
	row, column int
	err         error
}

func scan(result *mapping.Result, each func(*Row)) error {
	r := Row{vectors: make([]vector, mapping.ColumnCount(result))}
	for i := range r.vectors {
		r.vectors[i].kind = mapping.ColumnType(result, mapping.IdxT(i))
	}
	for r.err == nil {
		chunk := mapping.FetchChunk(*result)
		if chunk.Ptr == nil {
			break
		}
		for i := range r.vectors {
			r.vectors[i].load(chunk, i)
		}
		size := int(mapping.DataChunkGetSize(chunk))
		for r.row = 0; r.row < size && r.err == nil; r.row++ {
			r.column = 0
			each(&r)
		}
		mapping.DestroyDataChunk(&chunk)
	}
	return r.err
}

// IsNull reports whether the next column is NULL, without taking it.
func (r *Row) IsNull() bool {
	v := &r.vectors[r.column]
	return v.validity != nil && *(*uint64)(unsafe.Add(v.validity, r.row/64*8))&(1<<(r.row%64)) == 0
}

// next takes a column, and returns nil if it has no value to read.
func (r *Row) next(kind, or mapping.Type) *vector {
	v, null := &r.vectors[r.column], r.IsNull()
	r.column++
	if !null && v.kind != kind && v.kind != or {
		r.err = fmt.Errorf("column %d of the result has an unexpected type", r.column)
	}
	if null || r.err != nil {
		return nil
	}
	return v
}

func read[T any](r *Row, kind mapping.Type) (value T) {
	if v := r.next(kind, kind); v != nil {
		value = *cell[T](v, r.row)
	}
	return value
}

// Int reads a BIGINT.
func (r *Row) Int() int64 { return read[int64](r, mapping.TypeBigInt) }

// Float reads a DOUBLE.
func (r *Row) Float() float64 { return read[float64](r, mapping.TypeDouble) }

// Bool reads a BOOLEAN.
func (r *Row) Bool() bool { return read[bool](r, mapping.TypeBoolean) }

// UUID reads a UUID.
func (r *Row) UUID() (id [16]byte) {
	h := read[hugeint](r, mapping.TypeUUID)
	binary.BigEndian.PutUint64(id[:], h.upper^1<<63)
	binary.BigEndian.PutUint64(id[8:], h.lower)
	return id
}

// Text reads a VARCHAR or BLOB.
func (r *Row) Text() string { return strings.Clone(r.View()) }

// View is Text without the copy. The result is valid only during the callback.
func (r *Row) View() string {
	v := r.next(mapping.TypeVarchar, mapping.TypeBlob)
	if v == nil {
		return ""
	}
	t := cell[text](v, r.row)
	if t.length <= inlineText {
		return unsafe.String(&t.prefix[0], t.length)
	}
	return unsafe.String(*(**byte)(unsafe.Pointer(&t.pointer)), t.length)
}
