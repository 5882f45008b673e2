package workspace

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const traceIDMark = "{trace_id}"

// TraceLink returns where people can see an OTel trace that lasted from start to end, or "" if
// trace_url is not set.
func (c *Config) TraceLink(otelTraceID string, start, end time.Time) string {
	const margin = time.Minute
	return strings.NewReplacer(traceIDMark, otelTraceID,
		"{from}", strconv.FormatInt(start.Add(-margin).UnixMilli(), 10),
		"{to}", strconv.FormatInt(end.Add(margin).UnixMilli(), 10),
	).Replace(c.TraceURL)
}

func (c *Config) validateTraceURL() error {
	if c.TraceURL == "" {
		return nil
	}
	u, err := url.Parse(c.TraceURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || !strings.Contains(c.TraceURL, traceIDMark) {
		return errors.New("trace_url must be an http or https address with " + traceIDMark + " and no password, such as http://localhost:16686/trace/" + traceIDMark)
	}
	return nil
}
