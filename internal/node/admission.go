package node

import (
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/internal/admit"
	"github.com/swarmkit/swarmkit/internal/api"
)

// newDecodingTurns leaves one processor to the commits.
func newDecodingTurns() *admit.Turns {
	return admit.NewTurns(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))-1, 25*time.Millisecond)
}

// ServeAPI has a handler of [Node.API] serve a request. One that brings records goes through the gate.
func (n *Node) ServeAPI(w http.ResponseWriter, r *http.Request, handler http.Handler) {
	if strings.HasPrefix(r.URL.Path, api.Prefix+"import/") && api.CallerOf(r.Context()).May&api.Write != 0 {
		n.Gate.ServeHTTP(w, r, handler)
	} else {
		handler.ServeHTTP(w, r)
	}
}
