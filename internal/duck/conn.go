package duck

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Conn is a connection, lent to one goroutine by [DB.With].
type Conn struct {
	handle    mapping.Connection
	appenders map[string]*appender
	repeated  map[string]mapping.PreparedStatement
}

func (c *Conn) close() {
	for _, a := range c.appenders {
		a.close()
	}
	for _, statement := range c.repeated {
		mapping.DestroyPrepare(&statement)
	}
	mapping.Disconnect(&c.handle)
}

// Exec runs statements that return no rows. With arguments, sql must be a single statement.
func (c *Conn) Exec(sql string, args ...any) error { return c.Query(nil, sql, args...) }

// Query calls each for every row of the result. The arguments, bound to ? or $n, may be
// int64, int, float64, bool, string or []byte.
func (c *Conn) Query(each func(*Row), sql string, args ...any) error {
	if len(args) == 0 {
		var result mapping.Result
		return finish(mapping.Query(c.handle, sql, &result), &result, each)
	}
	statement, err := c.prepare(sql)
	if err != nil {
		return err
	}
	defer mapping.DestroyPrepare(&statement)
	return execute(statement, each, args...)
}

// queryAgain is Query for a constant text, which it parses only the first time.
func (c *Conn) queryAgain(each func(*Row), sql string, args ...any) (err error) {
	statement, ok := c.repeated[sql]
	if !ok {
		if statement, err = c.prepare(sql); err != nil {
			return err
		}
		c.repeated[sql] = statement
	}
	return execute(statement, each, args...)
}

func (c *Conn) prepare(sql string) (statement mapping.PreparedStatement, err error) {
	if mapping.Prepare(c.handle, sql, &statement) == mapping.StateError {
		err = errors.New(mapping.PrepareError(statement))
		mapping.DestroyPrepare(&statement)
	}
	return statement, err
}

func execute(statement mapping.PreparedStatement, each func(*Row), args ...any) error {
	for i, arg := range args {
		if bind(statement, mapping.IdxT(i+1), arg) == mapping.StateError {
			return fmt.Errorf("cannot bind argument %d, a %T: %s", i+1, arg, mapping.PrepareError(statement))
		}
	}
	var result mapping.Result
	return finish(mapping.ExecutePrepared(statement, &result), &result, each)
}

func finish(state mapping.State, result *mapping.Result, each func(*Row)) error {
	defer mapping.DestroyResult(result)
	if state == mapping.StateError {
		return errors.New(mapping.ResultError(result))
	}
	if each == nil {
		return nil
	}
	return scan(result, each)
}

func bind(statement mapping.PreparedStatement, at mapping.IdxT, arg any) mapping.State {
	switch v := arg.(type) {
	case int64:
		return mapping.BindInt64(statement, at, v)
	case int:
		return mapping.BindInt64(statement, at, int64(v))
	case float64:
		return mapping.BindDouble(statement, at, v)
	case bool:
		return mapping.BindBoolean(statement, at, v)
	case string:
		return mapping.BindVarcharLength(statement, at, v, mapping.IdxT(len(v)))
	case []byte:
		return mapping.BindBlob(statement, at, v)
	}
	return mapping.StateError
}

// List writes integers as an SQL list, such as (1,2). The empty list matches nothing.
func List[T ~int64](values []T) string {
	if len(values) == 0 {
		return "(NULL)"
	}
	b := make([]byte, 0, 21*len(values)+1)
	for _, v := range values {
		b = strconv.AppendInt(append(b, ','), int64(v), 10)
	}
	b[0] = '('
	return string(append(b, ')'))
}
