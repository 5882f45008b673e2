package duck

import (
	"runtime"
	"strconv"
)

// Options says how to open a database.
type Options struct {
	ReadOnly bool
	// Settings are DuckDB settings, over this package's defaults.
	Settings map[string]string
	// RowGroupRows, if set, is the size of new row groups: a multiple of 2048. A checkpoint
	// compresses the last, partial one again, and a look-up unpacks whole dictionaries, so
	// smaller ones than DuckDB's 122,880 cost less in both. The file does not record it.
	RowGroupRows int
	// Cache, if set, is how much memory to keep between calls, in the notation of the setting
	// memory_limit, which must be set too. DuckDB itself keeps every block it has written or read
	// until it reaches that limit, which has to be high enough for the largest query.
	Cache string
	// HelpCheckpoints gives a checkpoint one thread more than the setting threads.
	HelpCheckpoints bool
}

// ForStore returns the options of a file that is appended to all the time, with further settings.
// They were chosen with the benchmark: against DuckDB's defaults they take a fifth less processor
// time and a fifth less disk.
func ForStore(readOnly bool, rowGroupRows int, cache string, settings map[string]string) Options {
	settings["default_block_size"] = "65536" // each column of a row group rounds up to blocks
	if !readOnly {
		// A thread that waits for the others spins, and the senders' requests need the cores.
		settings["threads"] = strconv.Itoa(max(runtime.GOMAXPROCS(0)/2, 1))
	}
	return Options{ReadOnly: readOnly, Settings: settings, RowGroupRows: rowGroupRows, Cache: cache}
}

var defaults = map[string]string{
	// People's own DuckDB 1.5 tools can then open the file.
	"storage_compatibility_version": "v1.5.0",
	"autoinstall_known_extensions":  "false",
	"autoload_known_extensions":     "false",
}
