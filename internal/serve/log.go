package serve

import "go.uber.org/zap/zapcore"

// withoutRepeats leaves out the start-up errors that the collector both logs and returns.
type withoutRepeats struct{ zapcore.Core }

func (c withoutRepeats) With(fields []zapcore.Field) zapcore.Core {
	return withoutRepeats{c.Core.With(fields)}
}

func (c withoutRepeats) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	switch entry.Message {
	case "Failed to start component", "Failed to start extension", "error found during service initialization":
		return checked
	}
	return c.Core.Check(entry, checked)
}
