package admit

import (
	"math"
	"runtime/debug"
	"sync"
	"time"
)

// Large requests hold up to about 1 GiB once decoded, and the garbage collector would let the heap
// double. A soft limit stops it. It lasts only while they come, since at other times a heap of that
// size is in use, and collecting it more often would only cost time.
const (
	heapLimit = 1 << 30
	limitFor  = 30 * time.Second
)

// liftLimit is nil if the process has a limit of its own, such as GOMEMLIMIT.
var liftLimit = sync.OnceValue(func() *time.Timer {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return nil
	}
	return time.AfterFunc(limitFor, func() { debug.SetMemoryLimit(math.MaxInt64) })
})

func limitHeap() {
	if lift := liftLimit(); lift != nil {
		lift.Reset(limitFor)
		debug.SetMemoryLimit(heapLimit)
	}
}
