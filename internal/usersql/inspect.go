package usersql

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/internal/duck"
)

// Views are the names that a query can read.
var Views = []string{"events", "runs", "model_calls", "tool_calls", "reviews"}

// tableFunctions only compute. Others read files, run SQL from a string, or change the database.
var tableFunctions = []string{"unnest", "range", "generate_series", "json_each", "json_tree", "repeat"}

// needs says which databases a query reads.
type needs struct{ log, index bool }

// inspect refuses all but one SELECT over the views. It goes by DuckDB's own parse tree.
func inspect(c *duck.Conn, sql string) (needs, error) {
	var text string
	if strings.ContainsRune(sql, 0) {
		return needs{}, refusal{errors.New("the query holds a NUL character")}
	} else if err := c.Query(func(r *duck.Row) { text = r.Text() }, "SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", sql); err != nil {
		return needs{}, refusal{err}
	}
	var parsed struct {
		Type       string `json:"error_type"`
		Message    string `json:"error_message"`
		Statements []any  `json:"statements"`
	}
	switch err := json.Unmarshal([]byte(text), &parsed); {
	case err != nil:
		return needs{}, refusal{fmt.Errorf("the query is too intricate to check: %w", err)}
	case parsed.Type == "parser":
		return needs{}, refusal{errors.New(parsed.Message)}
	case parsed.Message == "" && len(parsed.Statements) == 0:
		return needs{}, refusal{errors.New("the query is empty")}
	case parsed.Message != "" || len(parsed.Statements) != 1:
		return needs{}, refusal{errors.New("only a single SELECT can be run: the log is read-only")}
	}
	i := inspection{defined: slices.Clone(Views)}
	if err := i.visit(parsed.Statements[0]); err != nil {
		return needs{}, refusal{err}
	}
	var found needs
	for _, table := range i.tables {
		// A name that a WITH elsewhere in the query defines could otherwise be taken for a file's.
		if !slices.Contains(i.defined, table) || strings.ContainsAny(table, `./\:`) {
			return found, refusal{fmt.Errorf("there is no view %q: use %s", table, strings.Join(Views, ", "))}
		}
		found.log, found.index = found.log || table == Views[0], found.index || slices.Contains(Views[1:], table)
	}
	return found, nil
}

// inspection gathers the tables that a query reads, and the names that it may.
type inspection struct{ tables, defined []string }

func (i *inspection) visit(node any) error {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			if err := i.visit(child); err != nil {
				return err
			}
		}
	case map[string]any:
		if err := i.check(node); err != nil {
			return err
		}
		for _, child := range node {
			if err := i.visit(child); err != nil {
				return err
			}
		}
	}
	return nil
}

// nameIn returns a node's name with whatever qualifies it, in lower case.
func nameIn(node any, keys ...string) string {
	members, _ := node.(map[string]any)
	var parts []string
	for _, key := range keys {
		if part, _ := members[key].(string); part != "" {
			parts = append(parts, strings.ToLower(part))
		}
	}
	return strings.Join(parts, ".")
}

func (i *inspection) check(node map[string]any) error {
	if with, ok := node["cte_map"].(map[string]any); ok {
		entries, _ := with["map"].([]any)
		for _, entry := range entries {
			i.defined = append(i.defined, nameIn(entry, "key"))
		}
	}
	switch kind, _ := node["type"].(string); kind {
	case "BASE_TABLE":
		i.tables = append(i.tables, nameIn(node, "catalog_name", "schema_name", "table_name"))
	case "TABLE_FUNCTION":
		if name := nameIn(node["function"], "catalog", "schema", "function_name"); !slices.Contains(tableFunctions, name) {
			return fmt.Errorf("the table function %s is not allowed; these are: %s", name, strings.Join(tableFunctions, ", "))
		}
	}
	return nil
}
