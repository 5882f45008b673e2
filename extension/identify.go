package extension

import (
	"net"
	"net/http"
	"net/url"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/node"
)

// identify says who a request is from. Without a token, a process on this machine may send
// telemetry and nothing else.
func (g *guard) identify(_ *node.Node, local net.Addr, _ string) (api.Caller, error) {
	if tcp, ok := local.(*net.TCPAddr); g.requireToken || !ok || !tcp.IP.IsLoopback() {
		return api.Caller{}, api.Errorf(http.StatusUnauthorized, "this address needs a token: see `swarmkit token create --help`")
	}
	return api.Caller{May: api.Write}, nil
}

// fromWebPage reports whether a browser made the request, or was led here by a name that only
// resolves to this machine.
func fromWebPage(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || site != "" && site != "none" {
		return true
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	return host != "localhost" && net.ParseIP(host) == nil
}
