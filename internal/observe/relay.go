package observe

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip" // senders may compress
	"google.golang.org/grpc/status"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/gate"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

const (
	// tokenHeader carries a secret that only the program's environment has. Other users cannot
	// read it there, and a web page can neither know it nor set the header.
	tokenHeader = "x-swarmkit-run-token"
	// patience covers a change of the workspace's owner.
	patience = time.Minute
)

// relay takes OTLP over HTTP and gRPC on one loopback port, and answers once the owner has stored it.
type relay struct {
	url, token string
	run        trace.SpanContext
	owner      *grpc.ClientConn
	grpc       *grpc.Server
	server     *http.Server
	calls      *http.Transport
	endPolls   func()
}

func startRelay(ws *workspace.Workspace, run trace.SpanContext) (*relay, error) {
	owner, err := grpc.NewClient("passthrough:///owner", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return ws.DialOwner(ctx) }),
		grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: patience, Backoff: grpcbackoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second}}))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, owner.Close())
	}
	r := &relay{url: "http://" + listener.Addr().String(), token: rand.Text(), run: run, owner: owner, grpc: grpc.NewServer(grpc.MaxRecvMsgSize(event.MaxRequestBytes))}
	logs, traces := &logsRelay{relay: r}, &tracesRelay{relay: r}
	plogotlp.RegisterGRPCServer(r.grpc, logs)
	ptraceotlp.RegisterGRPCServer(r.grpc, traces)
	mux := http.NewServeMux()
	mux.Handle("POST /v1/logs", overHTTP(plogotlp.NewExportRequest, logs.Export))
	mux.Handle("POST /v1/traces", overHTTP(ptraceotlp.NewExportRequest, traces.Export))
	// What a client of the contract's JSON needs, and no other call of the owner's API.
	mux.HandleFunc("POST /v1/events", logs.serveEvents)
	r.calls = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return ws.DialOwner(ctx) }}
	for _, call := range []string{gate.AwaitAnswer.Name(), gate.AwaitStop.Name()} {
		mux.Handle("POST "+api.Prefix+call, &httputil.ReverseProxy{
			Transport: r.calls,
			Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "owner" },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
				api.WriteError(w, api.Errorf(http.StatusServiceUnavailable, "the workspace's owner is changing"))
			},
		})
	}
	life, end := context.WithCancel(context.Background())
	r.endPolls = end
	r.server = &http.Server{ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		token := cmp.Or(request.Header.Get(tokenHeader), strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
		switch {
		case subtle.ConstantTimeCompare([]byte(token), []byte(r.token)) != 1:
			http.Error(w, "send the header that OTEL_EXPORTER_OTLP_HEADERS gives", http.StatusUnauthorized)
		case strings.HasPrefix(request.Header.Get("Content-Type"), "application/grpc"):
			r.grpc.ServeHTTP(w, request)
		default:
			mux.ServeHTTP(w, request)
		}
	})}
	r.server.BaseContext = func(net.Listener) context.Context { return life }
	r.server.Protocols.SetHTTP1(true)
	r.server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = r.server.Serve(listener) }() // it returns at close
	return r, nil
}

// close lets the requests that are under way finish.
func (r *relay) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	r.endPolls()
	defer r.calls.CloseIdleConnections()
	_, _ = r.server.Shutdown(ctx), r.server.Close()
	r.grpc.Stop()
	_ = r.owner.Close()
}

// deliver goes on if the sender leaves: a program that is exiting does not send again.
func deliver[Request, Response any](ctx context.Context, export func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request) (Response, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	last, err := backoff.Retry(ctx, func() (Response, error) {
		response, err := export(ctx, request, grpc.WaitForReady(true))
		if code := status.Code(err); code == codes.InvalidArgument || code == codes.ResourceExhausted {
			err = backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)))
	return last, backoff.LastError(err)
}

type logsRelay struct {
	plogotlp.UnimplementedGRPCServer
	*relay
}

func (r *logsRelay) Export(ctx context.Context, request plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	adoptLogs(request.Logs(), r.run)
	return deliver(ctx, plogotlp.NewGRPCClient(r.owner).Export, request)
}

type tracesRelay struct {
	ptraceotlp.UnimplementedGRPCServer
	*relay
}

func (r *tracesRelay) Export(ctx context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	adoptSpans(request.Traces(), r.run)
	return deliver(ctx, ptraceotlp.NewGRPCClient(r.owner).Export, request)
}
