package duck

// void duckStagedColumn(void *info, void *arguments, void *result);
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Rows reach a table through a prepared INSERT whose columns are calls to a function, which hands
// DuckDB the vectors of a staged chunk. DuckDB's own appender copies the rows once more, and it
// parses and plans a statement for every flush, as does any statement with a table function.

// staged holds, by a random token, the vectors that an INSERT under way is reading. SQL that
// does not know the token finds nothing.
var staged sync.Map

var stagedFunctions = map[mapping.Type]string{
	mapping.TypeBigInt: "staged_bigint", mapping.TypeDouble: "staged_double", mapping.TypeBoolean: "staged_boolean",
	mapping.TypeUUID: "staged_uuid", mapping.TypeVarchar: "staged_varchar", mapping.TypeBlob: "staged_blob",
}

func registerStagedFunctions(conn mapping.Connection) error {
	number := mapping.CreateLogicalType(mapping.TypeBigInt)
	defer mapping.DestroyLogicalType(&number)
	for kind, name := range stagedFunctions {
		function, result := mapping.CreateScalarFunction(), mapping.CreateLogicalType(kind)
		mapping.ScalarFunctionSetName(function, name)
		mapping.ScalarFunctionAddParameter(function, number) // the token
		mapping.ScalarFunctionAddParameter(function, number) // the column
		mapping.ScalarFunctionSetReturnType(function, result)
		mapping.ScalarFunctionSetVolatile(function)
		mapping.ScalarFunctionSetSpecialHandling(function)
		mapping.ScalarFunctionSetFunction(function, C.duckStagedColumn)
		state := mapping.RegisterScalarFunction(conn, function)
		mapping.DestroyLogicalType(&result)
		mapping.DestroyScalarFunction(&function)
		if state == mapping.StateError {
			return errors.New("DuckDB refused the function " + name)
		}
	}
	return nil
}

// insertStaged returns the statement that adds as many staged rows as its parameter says.
func insertStaged(table string, token int64, columns []vector) string {
	calls := make([]string, len(columns))
	for i, column := range columns {
		calls[i] = fmt.Sprintf("%s(%d, %d)", stagedFunctions[column.kind], token, i)
	}
	return fmt.Sprintf("INSERT INTO %s SELECT %s FROM (SELECT unnest(range($1::BIGINT)))", table, strings.Join(calls, ", "))
}

//export duckStagedColumn
func duckStagedColumn(info, arguments, result unsafe.Pointer) {
	chunk := mapping.DataChunk{Ptr: arguments}
	var token, column vector
	token.load(chunk, 0)
	column.load(chunk, 1)
	found, _ := staged.Load(*cell[int64](&token, 0))
	if rows, ok := found.(*NewRow); ok && rows.row == int(mapping.DataChunkGetSize(chunk)) {
		mapping.VectorReferenceVector(mapping.Vector{Ptr: result}, rows.vectors[*cell[int64](&column, 0)].handle)
	} else {
		mapping.ScalarFunctionSetError(mapping.FunctionInfo{Ptr: info}, "no such rows are staged")
	}
}
