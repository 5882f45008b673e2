package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/swarmkit/swarmkit/internal/trigger"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// readInput returns the text that an --input flag stands for.
func readInput(app *App, flag string) (string, error) {
	path, isFile := strings.CutPrefix(flag, "@")
	if !isFile {
		return flag, nil
	}
	source := app.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("--input: %w", err)
		}
		defer file.Close()
		source = file
	}
	raw, err := io.ReadAll(io.LimitReader(source, trigger.MaxInput+1))
	if err != nil {
		return "", fmt.Errorf("--input: %w", err)
	} else if len(raw) > trigger.MaxInput {
		return "", fmt.Errorf("--input is larger than the limit of %d MiB", trigger.MaxInput>>20)
	}
	text, err := workspace.DecodeText(raw)
	return string(text), err
}
