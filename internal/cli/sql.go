package cli

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/internal/usersql"
)

func newSQL(app *App) *cobra.Command {
	req, timeout, asCSV := usersql.Request{Limit: 100_000}, usersql.DefaultTimeout, false
	cmd := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Run a read-only SQL query over the log",
		Long: `Run one SELECT, in DuckDB's dialect, over the views events, runs, model_calls,
tool_calls and reviews. Times are in UTC, and what is unknown is NULL. With - the
query is read from stdin.`,
		Example: `  swarmkit sql 'DESCRIBE runs'
  swarmkit sql "SELECT tool_name, count(*) FROM tool_calls WHERE status = 'failed' GROUP BY 1"
  swarmkit sql --csv - < costs.sql > costs.csv`,
		Args: needs("one QUERY, in quotes"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.SQL, req.TimeoutMS = args[0], timeout.Milliseconds(); req.TimeoutMS <= 0 {
				return errors.New("--timeout must be positive, such as 30s")
			} else if asCSV && (cmd.Flags().Changed("json") || cmd.Flags().Changed("pretty")) {
				return errors.New("--csv cannot go with --json or --pretty")
			} else if req.SQL == "-" {
				text, err := io.ReadAll(transform.NewReader(io.LimitReader(app.In, 4<<20), xunicode.BOMOverride(encoding.Nop.NewDecoder())))
				if req.SQL = string(text); err != nil {
					return err
				}
			}
			if !asCSV {
				req.Limit = limitForPeople(cmd, app, req.Limit, 200)
			}
			client, err := app.Client(connect.Reading)
			if err != nil {
				return err
			}
			result, err := query.SQL(cmd.Context(), client, req)
			switch {
			case err != nil:
			case asCSV:
				err = printCSV(app, &result)
			case app.Pretty:
				printRows(app, &result)
			default:
				err = printObjects(app, &result)
			}
			if err == nil && result.Cut != "" {
				app.Remark("The result is cut: %s.", result.Cut)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV with a header")
	cmd.Flags().DurationVar(&timeout, "timeout", timeout, "stop the query after this `DURATION`, at most 10m")
	addLimitFlag(cmd, &req.Limit, "rows (in a table: 200)")
	return cmd
}

func printObjects(app *App, result *query.SQLResult) error {
	keys := make([][]byte, len(result.Columns))
	for i, column := range result.Columns {
		keys[i], _ = json.Marshal(column.Name) // a string
	}
	var line []byte
	for _, row := range result.Rows {
		line = append(line[:0], '{')
		for i, cell := range gjson.ParseBytes(row).Array() {
			line = append(append(append(append(line, keys[i]...), ':'), cell.Raw...), ',')
		}
		if _, err := app.Out.Write(term.SafeJSON(append(line[:len(line)-1], "}\n"...))); err != nil {
			return err
		}
	}
	return nil
}

func cellText(cell gjson.Result) string {
	if cell.Type == gjson.Number {
		return cell.Raw
	}
	return cell.String()
}

// csvCell keeps text from becoming a formula in a spreadsheet, or a command to a terminal.
func csvCell(text string) string {
	first := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if strings.IndexAny(first, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r\n") == 0 {
		text = "'" + text
	}
	return term.Block(text)
}

func printCSV(app *App, result *query.SQLResult) error {
	out, record := csv.NewWriter(app.Out), make([]string, len(result.Columns))
	for i, column := range result.Columns {
		record[i] = csvCell(column.Name)
	}
	for n := 0; ; n++ {
		if err := out.Write(record); err != nil || n == len(result.Rows) {
			out.Flush()
			return errors.Join(err, out.Error())
		}
		for i, cell := range gjson.ParseBytes(result.Rows[n]).Array() {
			if record[i] = cellText(cell); cell.Type != gjson.Number {
				record[i] = csvCell(record[i])
			}
		}
	}
}

// shownCell writes a value for people.
func shownCell(column usersql.Column, cell gjson.Result) string {
	switch {
	case cell.Type == gjson.Null:
		return "NULL"
	case cell.Type == gjson.Number && (column.Type == "DOUBLE" || column.Type == "FLOAT"):
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(cell.Num, 'g', 10, 64), 64) // it was just written
		if text := strconv.FormatFloat(rounded, 'f', -1, 64); len(text) <= 20 {
			return text
		}
	case strings.HasPrefix(column.Type, "TIMESTAMP"):
		if at, err := time.Parse(time.RFC3339Nano, cell.Str); err == nil {
			return at.Format("2006-01-02 15:04:05.000")
		}
	}
	return term.Fit(cellText(cell), 2000)
}

// printRows prints a table, with the widest texts cut to fit. If that leaves too little of them,
// it prints a block for each row instead.
func printRows(app *App, result *query.SQLResult) {
	const gap, narrowest = 2, 12
	whole := func(c usersql.Column) bool { return c.IsNumber() || strings.HasPrefix(c.Type, "TIMESTAMP") }
	headers, widths := make([]string, len(result.Columns)), make([]int, len(result.Columns))
	for i, column := range result.Columns {
		headers[i] = term.Fit(column.Name, 40)
		widths[i] = ansi.StringWidth(headers[i])
	}
	nameWidth, rows := slices.Max(widths), make([][]string, len(result.Rows))
	for n, row := range result.Rows {
		for i, cell := range gjson.ParseBytes(row).Array() {
			rows[n] = append(rows[n], shownCell(result.Columns[i], cell))
			widths[i] = max(widths[i], ansi.StringWidth(rows[n][i]))
		}
	}
	fits := func(most int) bool {
		total := -gap
		for i, width := range widths {
			if !whole(result.Columns[i]) {
				width = min(width, most)
			}
			total += width + gap
		}
		return total <= app.Width
	}
	most := min(slices.Max(widths), app.Width)
	for most > narrowest && !fits(most) {
		most--
	}
	if !fits(most) && len(rows) > 0 || len(rows) == 1 && !fits(slices.Max(widths)) {
		for n, row := range rows {
			app.Printf("%s\n", app.Paint(term.Bold, "Row "+strconv.Itoa(n+1)))
			for i, cell := range row {
				printHanging(app, "  "+app.Paint(term.Dim, headers[i])+strings.Repeat(" ", nameWidth-ansi.StringWidth(headers[i])+gap), cell)
			}
		}
	} else if len(rows) > 0 {
		for i, column := range result.Columns {
			if column.IsNumber() {
				headers[i] = ">" + headers[i]
			}
			if whole(column) {
				continue
			}
			headers[i] = term.Fit(strings.TrimLeft(headers[i], ">"), most)
			for _, row := range rows {
				row[i] = term.Fit(row[i], most)
			}
		}
		app.Table(headers, rows)
	}
	if len(rows) == 0 {
		app.Remark("No rows.")
	}
}
