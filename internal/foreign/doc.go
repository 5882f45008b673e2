// Package foreign stores and understands the spans and logs of other libraries.
//
// A [Source] turns them into redacted records, and [Traces] turns stored spans back into OTLP.
// [Read] says what one stored span is, by the tables in dialect.go, and [Resolve] says what the
// spans of a trace amount to.
package foreign
