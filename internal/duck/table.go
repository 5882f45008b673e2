package duck

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// Table maps the struct T to a table: one column for each field with a `db` tag, embedded
// structs included. A field is a string, whose empty value is NULL, an int64, a float64, a bool,
// or a sql.Null of a number.
type Table[T any] struct {
	Name string
	// Columns is the column names, separated by commas.
	Columns string
	fields  []field
}

type field struct {
	name   string
	offset uintptr
	codec
}

type codec struct {
	sqlType string
	write   func(*NewRow, unsafe.Pointer)
	read    func(*Row, unsafe.Pointer)
}

func plain[V any](sqlType string, write func(*NewRow, V), read func(*Row) V) codec {
	return codec{
		sqlType,
		func(r *NewRow, p unsafe.Pointer) { write(r, *(*V)(p)) },
		func(r *Row, p unsafe.Pointer) { *(*V)(p) = read(r) },
	}
}

func nullable[V any](sqlType string, write func(*NewRow, V), read func(*Row) V) codec {
	return plain(sqlType, func(r *NewRow, v sql.Null[V]) {
		if v.Valid {
			write(r, v.V)
		} else {
			r.Null()
		}
	}, func(r *Row) sql.Null[V] {
		valid := !r.IsNull()
		return sql.Null[V]{V: read(r), Valid: valid}
	})
}

func codecOf(t reflect.Type) codec {
	switch {
	case t.Kind() == reflect.String:
		return plain("VARCHAR", func(r *NewRow, s string) {
			if s == "" {
				r.Null()
			} else {
				r.Text(s)
			}
		}, (*Row).Text)
	case t.Kind() == reflect.Int64:
		return plain("BIGINT", (*NewRow).Int, (*Row).Int)
	case t.Kind() == reflect.Float64:
		return plain("DOUBLE", (*NewRow).Float, (*Row).Float)
	case t.Kind() == reflect.Bool:
		return plain("BOOLEAN", (*NewRow).Bool, (*Row).Bool)
	case t == reflect.TypeFor[sql.Null[int64]]():
		return nullable("BIGINT", (*NewRow).Int, (*Row).Int)
	case t == reflect.TypeFor[sql.Null[float64]]():
		return nullable("DOUBLE", (*NewRow).Float, (*Row).Float)
	}
	panic("duck: no column type for " + t.String())
}

// fieldsOf lists the columns of a struct. The tag of a nested struct is a prefix for its columns.
func fieldsOf(t reflect.Type, base uintptr, prefix string) (fields []field) {
	for f := range t.Fields() {
		name, tagged := f.Tag.Lookup("db")
		switch {
		case f.Anonymous || strings.HasSuffix(name, "_"):
			fields = append(fields, fieldsOf(f.Type, base+f.Offset, prefix+name)...)
		case tagged:
			fields = append(fields, field{prefix + name, base + f.Offset, codecOf(f.Type)})
		}
	}
	return fields
}

// NewTable returns the mapping of T to the table of that name.
func NewTable[T any](name string) *Table[T] {
	return newTable[T](name, fieldsOf(reflect.TypeFor[T](), 0, ""))
}

// Only returns a mapping that selects just these columns. A query's cost grows with its columns
// even when it finds one row.
func (t *Table[T]) Only(columns ...string) *Table[T] {
	return newTable[T](t.Name, slices.DeleteFunc(slices.Clone(t.fields), func(f field) bool { return !slices.Contains(columns, f.name) }))
}

func newTable[T any](name string, fields []field) *Table[T] {
	t := &Table[T]{Name: name, fields: fields}
	names := make([]string, len(t.fields))
	for i, f := range t.fields {
		names[i] = f.name
	}
	t.Columns = strings.Join(names, ", ")
	return t
}

// Definition returns the CREATE TABLE statement.
func (t *Table[T]) Definition() string {
	columns := make([]string, len(t.fields))
	for i, f := range t.fields {
		columns[i] = f.name + " " + f.sqlType
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);", t.Name, strings.Join(columns, ", "))
}

// Append adds rows to the table.
func (t *Table[T]) Append(c *Conn, rows []T) error {
	return c.Append(t.Name, len(rows), func(i int, r *NewRow) {
		for _, f := range t.fields {
			f.write(r, unsafe.Add(unsafe.Pointer(&rows[i]), f.offset))
		}
	})
}

// Select returns the rows that clauses, the part of a query after the table's name, choose.
func (t *Table[T]) Select(ctx context.Context, db *DB, clauses string, args ...any) ([]T, error) {
	var rows []T
	err := db.Query(ctx, func(r *Row) {
		rows = append(rows, *new(T))
		for _, f := range t.fields {
			f.read(r, unsafe.Add(unsafe.Pointer(&rows[len(rows)-1]), f.offset))
		}
	}, "SELECT "+t.Columns+" FROM "+t.Name+" "+clauses, args...)
	return rows, err
}
