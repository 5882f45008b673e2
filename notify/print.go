package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// terminal prints a line for people.
type terminal struct{ out io.Writer }

func newTerminal(s Settings) (Notifier, error) { return terminal{s.Out}, s.Config.Decode(&struct{}{}) }

func (t terminal) Notify(_ context.Context, n Notification) error {
	_, err := fmt.Fprintf(t.out, "[%s] %s: see `%s`\n", n.Time.Local().Format(time.TimeOnly), n.Title, n.Command)
	return err
}

// stdout prints a line of JSON.
type stdout struct{ out io.Writer }

func newStdout(s Settings) (Notifier, error) { return stdout{s.Out}, s.Config.Decode(&struct{}{}) }

func (s stdout) Notify(_ context.Context, n Notification) error {
	return json.NewEncoder(s.out).Encode(n)
}
