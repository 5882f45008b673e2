package duckdb

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/internal/duck"
)

//go:embed inspect.sql
var inspectSQL string

// Schema returns the statements that make this package's tables, and the view `events` over them.
func Schema() string { return strings.Join(migrations, "\n") + EventsView }

// Inspect implements [audit.Inspector].
func (s *Store) Inspect(ctx context.Context) (faults []string, err error) {
	fresh, err := duck.Open("", duck.Options{})
	if err != nil {
		return nil, err
	}
	defer fresh.Close()
	if err := fresh.Exec(ctx, Schema()); err != nil {
		return nil, err
	}
	want, err := definitions(ctx, fresh)
	if err != nil {
		return nil, err
	}
	got, err := definitions(ctx, s.db)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case got[name] == "":
			faults = append(faults, "the "+name+" is missing")
		case want[name] == "":
			faults = append(faults, "the "+name+" was not made by swarmkit")
		case got[name] != want[name]:
			faults = append(faults, "the definition of the "+name+" has been changed")
		}
	}
	const shown = 20
	err = s.db.Query(ctx, func(r *duck.Row) { faults = append(faults, r.Text()) }, fmt.Sprintf("%s LIMIT %d", inspectSQL, shown))
	return faults, err
}

// definitions returns a database's own objects by kind and name. Its functions are named in full,
// since a macro in the file could take the place of one.
func definitions(ctx context.Context, db *duck.DB) (map[string]string, error) {
	byName := map[string]string{}
	err := db.Query(ctx, func(r *duck.Row) {
		kind, schema, name := r.Text(), r.Text(), r.Text()
		byName[kind+" "+strings.TrimPrefix(schema+"."+name, "main.")] += r.Text()
	}, `SELECT 'table', schema_name, table_name, sql FROM system.main.duckdb_tables() WHERE NOT internal
		UNION ALL SELECT 'view', schema_name, view_name, sql FROM system.main.duckdb_views() WHERE NOT internal
		UNION ALL SELECT 'macro', schema_name, function_name, macro_definition FROM system.main.duckdb_functions() WHERE NOT internal`)
	return byName, err
}
