package duck

// #include <malloc.h>
import "C"

// releaseFreed gives the system the pages that DuckDB has freed. glibc keeps them otherwise, in an
// arena for each thread that ever made a call.
func releaseFreed() { C.malloc_trim(0) }
