package delivery

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Mask returns a text without its secrets. The key is the attribute that holds it, or is empty.
type Mask func(key, text string) string

// Processor returns the span processor that masks each ended span and writes it to the spool.
func (q *Queue) Processor(mask Mask) sdktrace.SpanProcessor {
	return &processor{queue: q, exporter: otlptrace.NewUnstarted(&spoolClient{queue: q, mask: mask})}
}

// processor uses the stock exporter, which turns a span into OTLP, with the spool as its client.
type processor struct {
	queue    *Queue
	exporter *otlptrace.Exporter
}

func (p *processor) OnEnd(span sdktrace.ReadOnlySpan) {
	if p.queue.pump.traces.off.Load() {
		return
	}
	if err := p.exporter.ExportSpans(context.Background(), []sdktrace.ReadOnlySpan{span}); err != nil {
		p.queue.report(err)
	}
}
func (*processor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (*processor) Shutdown(context.Context) error                  { return nil }
func (p *processor) ForceFlush(ctx context.Context) error          { return p.queue.Flush(ctx) }

type spoolClient struct {
	queue *Queue
	mask  Mask
}

func (*spoolClient) Start(context.Context) error { return nil }
func (*spoolClient) Stop(context.Context) error  { return nil }

func (c *spoolClient) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	scoped := spans[0].GetScopeSpans()[0]
	mask := func(key, text string) string { return c.mask(key, validText(text)) }
	rewriteTexts(scoped.GetSpans()[0], mask)
	rewriteAttributes(scoped.GetScope().GetAttributes(), mask)
	encoded, err := proto.Marshal(scoped)
	if err != nil {
		return err
	}
	return c.queue.writeSpan(encoded)
}

// rewriteTexts replaces every text on a span.
func rewriteTexts(span *tracepb.Span, rewrite Mask) {
	span.Name = rewrite("", span.GetName())
	span.TraceState = rewrite("", span.GetTraceState())
	if span.GetStatus() != nil {
		span.Status.Message = rewrite("", span.GetStatus().GetMessage())
	}
	rewriteAttributes(span.GetAttributes(), rewrite)
	for _, e := range span.GetEvents() {
		e.Name = rewrite("", e.GetName())
		rewriteAttributes(e.GetAttributes(), rewrite)
	}
	for _, link := range span.GetLinks() {
		link.TraceState = rewrite("", link.GetTraceState())
		rewriteAttributes(link.GetAttributes(), rewrite)
	}
}

func rewriteAttributes(attrs []*commonpb.KeyValue, rewrite Mask) {
	for _, kv := range attrs {
		rewriteValue(kv.GetKey(), kv.GetValue(), rewrite)
		kv.Key = rewrite("", kv.GetKey())
	}
}

func rewriteValue(key string, value *commonpb.AnyValue, rewrite Mask) {
	switch v := value.GetValue().(type) {
	case *commonpb.AnyValue_StringValue:
		v.StringValue = rewrite(key, v.StringValue)
	case *commonpb.AnyValue_BytesValue:
		if text := rewrite(key, string(v.BytesValue)); text != validText(string(v.BytesValue)) {
			v.BytesValue = []byte(text)
		}
	case *commonpb.AnyValue_ArrayValue:
		for _, element := range v.ArrayValue.GetValues() {
			rewriteValue(key, element, rewrite)
		}
	case *commonpb.AnyValue_KvlistValue:
		rewriteAttributes(v.KvlistValue.GetValues(), rewrite)
	}
}

// appendProto converts the two types that the lanes themselves add: texts and integers.
func appendProto(to []*commonpb.KeyValue, attrs ...attribute.KeyValue) []*commonpb.KeyValue {
	for _, kv := range attrs {
		value := new(commonpb.AnyValue)
		if kv.Value.Type() == attribute.INT64 {
			value.Value = &commonpb.AnyValue_IntValue{IntValue: kv.Value.AsInt64()}
		} else {
			value.Value = &commonpb.AnyValue_StringValue{StringValue: kv.Value.AsString()}
		}
		to = append(to, &commonpb.KeyValue{Key: string(kv.Key), Value: value})
	}
	return to
}

func keyValues(values map[string]string) (attrs []attribute.KeyValue) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		attrs = append(attrs, attribute.String(key, values[key]))
	}
	return attrs
}
