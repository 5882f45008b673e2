package receiver

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"
)

// drainTime is how long requests may take to finish at shutdown. A sender that is cut off has no
// answer, and so sends again.
const drainTime = 5 * time.Second

type eventReceiver struct {
	config   *Config
	settings receiver.Settings
	next     consumer.Logs
	report   *receiverhelper.ObsReport
	server   *http.Server
	serving  sync.WaitGroup
	tallies  []tally
}

// tally is an extension that counts unreadable events, which never reach a pipeline.
type tally interface{ CountRejected(events int) }

func (r *eventReceiver) Start(ctx context.Context, host component.Host) error {
	for _, extension := range host.GetExtensions() {
		if t, ok := extension.(tally); ok {
			r.tallies = append(r.tallies, t)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/events", r.serveEvents)
	// The collector starts receivers last, so to listen is to be ready.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	server, err := r.config.HTTP.ToServer(ctx, host.GetExtensions(), r.settings.TelemetrySettings, mux)
	if err != nil {
		return err
	}
	listener, err := r.config.HTTP.ToListener(ctx)
	if err != nil {
		return err
	}
	// The extension's API takes gRPC too, which needs HTTP/2 even without TLS.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	r.server = server
	r.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	})
	return nil
}

func (r *eventReceiver) Shutdown(ctx context.Context) error {
	if r.server == nil {
		return nil
	}
	defer r.serving.Wait()
	ctx, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	if r.server.Shutdown(ctx) != nil {
		return r.server.Close()
	}
	return nil
}
