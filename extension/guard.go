package extension

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/extensioncapabilities"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/swarmkit/swarmkit/internal/admit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/doctor"
	"github.com/swarmkit/swarmkit/internal/node"
)

// guard stands before a receiver.
type guard struct {
	component.StartFunc
	component.ShutdownFunc
	dir          string
	requireToken bool
	ports        []doctor.Port
	// serving is set while the pipelines run.
	serving atomic.Pointer[serving]
}

// serving ends the API's open streams when the collector begins to stop.
type serving struct {
	ctx context.Context
	end context.CancelFunc
}

var (
	_ extensionmiddleware.HTTPServer        = (*guard)(nil)
	_ extensionmiddleware.GRPCServer        = (*guard)(nil)
	_ extensioncapabilities.PipelineWatcher = (*guard)(nil)
)

func (g *guard) Ready() error {
	ctx, end := context.WithCancel(context.Background())
	g.serving.Store(&serving{ctx, end})
	g.announcePorts()
	return nil
}

func (g *guard) NotReady() error {
	if s := g.serving.Swap(nil); s != nil {
		s.end()
	}
	return nil
}

func (g *guard) GetHTTPHandler(context.Context) (extensionmiddleware.WrapHTTPHandlerFunc, error) {
	return func(_ context.Context, receiver http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := g.serveHTTP(w, r, receiver); err != nil {
				g.countRefusal(err)
				api.WriteError(w, err)
			}
		}), nil
	}, nil
}

func (g *guard) serveHTTP(w http.ResponseWriter, r *http.Request, receiver http.Handler) error {
	s, n := g.serving.Load(), node.Running(g.dir)
	if s == nil || n == nil {
		w.Header().Set("Retry-After", "1")
		return api.Errorf(http.StatusServiceUnavailable, "the server is starting or stopping")
	}
	if r.URL.Path == "/healthz" {
		receiver.ServeHTTP(w, r)
		return nil
	}
	if strings.HasPrefix(r.URL.Path, "/hooks/") { // a webhook proves itself by its signature, and has no permission
		n.API.ServeHTTP(w, r)
		return nil
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	caller, valid, err := g.identify(r.Context(), n, local, r.Header.Get("Authorization"))
	if err != nil {
		return err
	}
	if caller.Name == "" && fromWebPage(r) {
		return api.Errorf(http.StatusForbidden, "requests that a web page could have made are refused")
	}
	if handler, pattern := n.API.Handler(r); pattern != "" {
		ctx, cancel := context.WithCancel(api.WithCaller(r.Context(), caller))
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		defer context.AfterFunc(valid, cancel)()
		n.ServeAPI(w, r.WithContext(ctx), handler)
		return nil
	}
	if err := api.Authorize(caller, api.Write); err != nil {
		return err
	}
	n.Gate.ServeHTTP(w, r, receiver)
	return nil
}

func (g *guard) GetGRPCServerOptions(context.Context) ([]grpc.ServerOption, error) {
	// A tap runs on the headers, before the message is read.
	return append(admit.ServerOptions(), grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
		n := node.Running(g.dir)
		if n == nil {
			return nil, status.Error(codes.Unavailable, "the server is starting or stopping")
		}
		var local net.Addr
		if p, ok := peer.FromContext(ctx); ok {
			local = p.LocalAddr
		}
		authorization := ""
		if values := info.Header.Get("authorization"); len(values) > 0 {
			authorization = values[0]
		}
		caller, _, err := g.identify(ctx, n, local, authorization)
		if g.countRefusal(err); api.HasStatus(err, http.StatusServiceUnavailable) {
			return nil, status.Error(codes.Unavailable, err.Error())
		} else if err != nil {
			return nil, status.Error(codes.Unauthenticated, err.Error())
		}
		if err := api.Authorize(caller, api.Write); err != nil {
			g.countRefusal(err)
			return nil, status.Error(codes.PermissionDenied, err.Error())
		}
		return n.Gate.Tap(ctx)
	})), nil
}
