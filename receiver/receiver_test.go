package receiver

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	good   = `{"name":"session.start","ts":1800000000000,"seq":1,"run_id":"r","payload":{}}` + "\n"
	ndjson = "application/x-ndjson"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func freeConfig(t *testing.T) *Config {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	config := defaultConfig().(*Config)
	config.HTTP.NetAddr.Endpoint = listener.Addr().String()
	return config
}

func start(t *testing.T, config *Config, next consumer.Logs) (url string) {
	factory := NewFactory()
	r, err := factory.CreateLogs(t.Context(), receivertest.NewNopSettings(factory.Type()), config, next)
	require.NoError(t, err)
	require.NoError(t, r.Shutdown(t.Context()), "before Start")
	require.NoError(t, r.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() {
		require.NoError(t, r.Shutdown(t.Context()))
		require.NoError(t, r.Shutdown(t.Context()), "twice")
	})
	return "http://" + config.HTTP.NetAddr.Endpoint
}

func post(t *testing.T, url, contentType, encoding, body string) (status int, header http.Header, text string) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Content-Encoding", encoding)
	response, err := client.Do(request)
	require.NoError(t, err)
	raw, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, response.Header, string(raw)
}

func TestConfig(t *testing.T) {
	config := defaultConfig().(*Config)
	require.NoError(t, componenttest.CheckConfigStruct(config))
	require.NoError(t, config.Validate())
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"http": map[string]any{"endpoint": "4319", "max_request_body_size": -1}}).Unmarshal(config))
	require.ErrorContains(t, config.Validate(), "http.endpoint")
	require.ErrorContains(t, config.Validate(), "http.max_request_body_size")
}

func TestAnswers(t *testing.T) {
	sink, config := new(consumertest.LogsSink), freeConfig(t)
	config.HTTP.MaxRequestBodySize = 4096
	url := start(t, config, sink)
	health, err := client.Get(url + "/healthz")
	require.NoError(t, err)
	require.NoError(t, health.Body.Close())
	require.Equal(t, http.StatusOK, health.StatusCode)

	zip := func(text string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, _ = io.WriteString(w, text)
		require.NoError(t, w.Close())
		return b.String()
	}
	large := strings.Repeat(good, 100)
	for _, c := range []struct {
		contentType, encoding, body string
		status, stored              int
		answer                      string
	}{
		{ndjson, "", good + good, 200, 2, `{"accepted":2,"rejected":[]}`},
		{"application/json; charset=utf-8", "gzip", zip("[" + good + "]"), 200, 1, `"accepted":1`},
		{ndjson, "", "", 200, 0, `"accepted":0`},
		{ndjson, "", good + "password=swordfish\n" + good, 200, 2, `{"accepted":2,"rejected":[{"line":2,"reason":"expected a JSON object"}]}`},
		{ndjson, "", `{"resourceSpans":[]}`, 400, 0, "/v1/traces"},
		{ndjson, "", strings.Repeat("x\n", maxListed+5), 400, 0, `"rejected_unlisted":5`},
		{"text/plain", "", good, 415, 0, ndjson},
		{ndjson, "", large, 413, 0, "limit"},
		{ndjson, "gzip", zip(large), 413, 0, "limit"},
		{ndjson, "", zip(large), 413, 0, "limit"},
		{ndjson, "gzip", zip(good)[:40], 400, 0, "nothing was stored"},
	} {
		sink.Reset()
		status, _, text := post(t, url+"/v1/events", c.contentType, c.encoding, c.body)
		require.Equal(t, []int{c.status, c.stored}, []int{status, sink.LogRecordCount()}, text)
		require.Contains(t, text, c.answer)
	}

	post(t, url+"/v1/events?service=shop&environment=staging", ndjson, "", good)
	require.Equal(t, map[string]any{"service.name": "shop", "deployment.environment.name": "staging"},
		sink.AllLogs()[0].ResourceLogs().At(0).Resource().Attributes().AsRaw())
}

func TestRefusalsSayWhetherToRetry(t *testing.T) {
	cause := errors.New("postgres://u:swordfish@db is down")
	for err, want := range map[error][]any{cause: {503, "1"}, consumererror.NewPermanent(cause): {400, ""}} {
		status, header, text := post(t, start(t, freeConfig(t), consumertest.NewErr(err))+"/v1/events", ndjson, "", good)
		require.Equal(t, want, []any{status, header.Get("Retry-After")})
		require.NotContains(t, text, "swordfish")
	}
}

// sender is a well-behaved client for the collector's own delivery check, which needs an attribute
// of its own on each record, and so sends OTLP lines.
type sender struct {
	t    *testing.T
	url  string
	next atomic.Int64
}

func (*sender) Start() {}
func (*sender) Stop()  {}

func (s *sender) Generate() []receivertest.UniqueIDAttrVal {
	id := receivertest.UniqueIDAttrVal(fmt.Sprint(s.next.Add(1)))
	body := fmt.Sprintf(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"attributes":[{"key":%q,"value":{"stringValue":%q}}]}]}]}]}`, receivertest.UniqueIDAttrName, id)
	for {
		if status, _, text := post(s.t, s.url, ndjson, "", body); status != http.StatusServiceUnavailable {
			require.True(s.t, json.Valid([]byte(text)))
			return []receivertest.UniqueIDAttrVal{id}
		}
	}
}

func TestConsumeContract(t *testing.T) {
	config := freeConfig(t)
	receivertest.CheckConsumeContract(receivertest.CheckConsumeContractParams{
		T: t, Factory: NewFactory(), Signal: pipeline.SignalLogs, Config: config, GenerateCount: 100,
		Generator: &sender{t: t, url: "http://" + config.HTTP.NetAddr.Endpoint + "/v1/events"},
	})
}
