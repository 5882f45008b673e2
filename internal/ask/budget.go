// Package ask puts a question to a model, together with what the log says about it.
package ask

import (
	"fmt"
	"strings"

	"github.com/swarmkit/swarmkit/internal/term"
)

// Budgets, in tokens, for all that is sent.
const (
	DefaultBudget = 16_000
	// OllamaBudget leaves room for an answer in the 4,096 tokens past which Ollama, by default,
	// cuts a prompt without saying so.
	OllamaBudget = 3_000
	MinBudget    = 1_500
	MaxBudget    = 1_000_000
)

// Tokens estimates a text's length in tokens without knowing the tokenizer. It errs on the high
// side: some tokenizers give each digit a token, and ids and JSON break into short pieces.
func Tokens(text string) int {
	tenths := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == ' ', 'a' <= c && c <= 'z':
			tenths += 3
		case c >= 0x80, 'A' <= c && c <= 'Z':
			tenths += 6
		default:
			tenths += 10
		}
	}
	return (tenths + 9) / 10
}

// dataLine makes one line of the data. Stored text can neither break the line nor end the data.
func dataLine(format string, args ...any) string {
	const longest = 1200
	return strings.ReplaceAll(term.Fit(fmt.Sprintf(format, args...), longest), "<", `\u003c`) + "\n"
}

// page is data being written within a budget.
type page struct {
	strings.Builder
	left int
	// omitted says what did not fit.
	omitted []string
}

func (p *page) add(text string) bool {
	cost := Tokens(text)
	if cost > p.left {
		return false
	}
	p.left -= cost
	p.WriteString(text)
	return true
}

// section writes a title and as many of the lines as fit in share tokens, and returns how many that is.
func (p *page) section(title string, lines []string, share int) (written int) {
	for i, line := range lines {
		if i == 0 {
			line = "\n" + title + "\n" + line
		}
		if share -= Tokens(line); share < 0 || !p.add(line) {
			break
		}
		written++
	}
	return written
}

func (p *page) omit(count, of int, what string) {
	if count > 0 {
		p.omitted = append(p.omitted, fmt.Sprintf("%d of %d %s", count, of, what))
	}
}
