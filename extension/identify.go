package extension

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/node"
)

// identify says who a request is from, and returns a context that ends if their token is revoked.
// Without a token, a process on this machine may send telemetry and nothing else.
func (g *guard) identify(ctx context.Context, n *node.Node, local net.Addr, authorization string) (api.Caller, context.Context, error) {
	if authorization != "" {
		scheme, secret, _ := strings.Cut(authorization, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return api.Caller{}, nil, api.Errorf(http.StatusUnauthorized, "the Authorization header must be `Bearer TOKEN`")
		}
		return n.Tokens.Identify(ctx, strings.TrimSpace(secret))
	}
	if tcp, ok := local.(*net.TCPAddr); g.requireToken || !ok || !tcp.IP.IsLoopback() {
		return api.Caller{}, nil, api.Errorf(http.StatusUnauthorized, "this address needs a token, in $%s or as `Authorization: Bearer TOKEN`: see `swarmkit token create --help`", api.TokenVar)
	}
	return api.Caller{May: api.Write}, context.Background(), nil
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
