package usersql

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/swarmkit/swarmkit/internal/duck"
)

var numeric = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))$`)

// IsNumber reports whether the column holds numbers.
func (c Column) IsNumber() bool { return numeric.MatchString(c.Type) }

// asJSON returns the expression that writes the nth column as JSON.
func (c Column) asJSON(n int) string {
	value := "#" + strconv.Itoa(n)
	switch {
	case c.IsNumber():
		return value + "::VARCHAR"
	case strings.HasPrefix(c.Type, "TIMESTAMP") && !strings.HasSuffix(c.Type, "]"):
		value = "strftime(" + value + "::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%fZ')"
	}
	return "to_json(" + value + ")::VARCHAR"
}

// answer runs a query that has passed inspection.
func answer(c *duck.Conn, req Request, out *bufio.Writer) error {
	// query() takes the text as it is, with its comments and its last semicolon.
	from := "FROM query(" + duck.Quote(req.SQL) + ")"
	var columns []Column
	err := c.Query(func(r *duck.Row) { columns = append(columns, Column{r.Text(), r.Text()}) }, "SELECT column_name, column_type FROM (DESCRIBE "+from+")")
	if err != nil {
		return blame(err)
	}
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.asJSON(i + 1)
	}
	// DuckDB builds a result in full before a row can be read, so the limit must be part of the query.
	if req.Limit > 0 {
		from = fmt.Sprintf("FROM (%s LIMIT %d)", from, min(req.Limit, 1<<40)+1)
	}
	tell(out, Note{Columns: columns})
	var line []byte
	var cut string
	rows, size := 0, 0
	err = c.Query(func(r *duck.Row) {
		if cut != "" {
			return
		}
		line = append(line[:0], '[')
		for range columns {
			line = append(appendCell(line, r), ',')
		}
		switch rows, size = rows+1, size+len(line); {
		case req.Limit > 0 && rows > req.Limit:
			cut = fmt.Sprintf("the query has more rows than the limit of %d", req.Limit)
		case len(line) > maxRowBytes:
			cut = fmt.Sprintf("row %d is larger than %d MiB", rows, maxRowBytes>>20)
		case size > maxResultBytes:
			cut = fmt.Sprintf("the rows after the first %d do not fit in %d MiB", rows-1, maxResultBytes>>20)
		default:
			_, _ = out.Write(append(line[:len(line)-1], "]\n"...)) // only a parent that has gone can fail it
		}
	}, "SELECT "+strings.Join(cells, ", ")+" "+from)
	if err != nil {
		return blame(err)
	}
	if cut != "" {
		tell(out, Note{Cut: cut})
	}
	tell(out, Note{Done: true})
	return nil
}

func appendCell(line []byte, r *duck.Row) []byte {
	null, text := r.IsNull(), r.Text()
	if null {
		return append(line, "null"...)
	}
	start := len(line)
	if line = append(line, text...); !json.Valid(line[start:]) { // NaN and infinity, which DuckDB writes bare
		quoted, _ := json.Marshal(text)
		return append(line[:start], quoted...)
	}
	for i := start; i < len(line) && text[0] != '"'; i++ {
		if line[i] == '\n' || line[i] == '\r' { // between the tokens of a JSON value
			line[i] = ' '
		}
	}
	return line
}

// blame words DuckDB's error for the person who wrote the query, who never saw its wrapping.
func blame(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
	if strings.HasPrefix(message, "Out of Memory") {
		message = outOfMemory + " (over " + memoryLimit + "); narrow it"
	}
	return refusal{errors.New(message)}
}
