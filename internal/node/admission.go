package node

import (
	"net/http"
	"strings"

	"github.com/swarmkit/swarmkit/internal/api"
)

// ServeAPI has a handler of [Node.API] serve a request. One that brings records goes through the gate.
func (n *Node) ServeAPI(w http.ResponseWriter, r *http.Request, handler http.Handler) {
	if strings.HasPrefix(r.URL.Path, api.Prefix+"import/") && api.CallerOf(r.Context()).May&api.Write != 0 {
		n.Gate.ServeHTTP(w, r, handler)
	} else {
		handler.ServeHTTP(w, r)
	}
}
