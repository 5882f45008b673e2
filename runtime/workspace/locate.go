package workspace

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

var keyStep = regexp.MustCompile(`[^.\[\]:,]+`)

// Locate puts the file and line before each line of an error that begins with a key of that file,
// such as rules[0].effect. For a key that is missing, it is the line of what should hold it.
func Locate(path string, err error) error {
	text, _ := ReadText(path) // without it, the message has no line
	root := parse(text)
	var located []error
	for message := range strings.SplitSeq(err.Error(), "\n") {
		key, _, _ := strings.Cut(message, " ")
		where, node := path, root
		for _, step := range keyStep.FindAllString(key, -1) {
			var line int
			if node, line = descend(node, step); node == nil {
				break
			}
			where = fmt.Sprintf("%s:%d", path, line)
		}
		located = append(located, fmt.Errorf("%s: %s", where, message))
	}
	return errors.Join(located...)
}

func parse(text []byte) ast.Node {
	if file, err := parser.ParseBytes(text, 0); err == nil && len(file.Docs) > 0 {
		return file.Docs[0].Body
	}
	return nil
}

// badDuration is how the library reports one: with no position.
var badDuration = regexp.MustCompile(`^time: .* duration "(.*)"$`)

// explain words a decoding error by the file's line and key. The library's own message quotes the
// lines around the fault, which may hold a secret.
func explain(path string, text []byte, err error) error {
	var at *token.Token
	var message string
	finder := &nodeFinder{is: func(t *token.Token) bool { return t.Position.Offset == at.Position.Offset }}
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok && wrong.Token != nil {
		at, message = wrong.Token, "expected "+kindOf(wrong.DstType)
	} else if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
		at, message = fault.GetToken(), fault.GetMessage()
	} else if match := badDuration.FindStringSubmatch(err.Error()); match != nil {
		message, finder.is = "expected "+kindOf(reflect.TypeFor[time.Duration]()), func(t *token.Token) bool { return t.Value == match[1] }
	} else {
		return fmt.Errorf("%s: %w", path, err)
	}
	if root := parse(text); root != nil {
		ast.Walk(finder, root)
	}
	if finder.found != nil {
		if key := strings.TrimLeft(finder.found.GetPath(), "$."); key != "" {
			message += " at " + key
		}
		at = finder.found.GetToken()
	}
	if at == nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("%s:%d: %s", path, at.Position.Line, message)
}

func kindOf(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration such as 30s"
	case kind == reflect.String:
		return "text"
	case kind == reflect.Bool:
		return "true or false"
	case kind >= reflect.Int && kind <= reflect.Float64:
		return "a number"
	}
	return "of type " + t.String()
}

// nodeFinder finds the first node with a certain token.
type nodeFinder struct {
	is    func(*token.Token) bool
	found ast.Node
}

func (f *nodeFinder) Visit(node ast.Node) ast.Visitor {
	if f.found == nil && node != nil && node.GetToken() != nil && f.is(node.GetToken()) {
		f.found = node
	}
	return f
}

// descend returns the value under a key or index, and the line where that entry starts.
func descend(node ast.Node, step string) (ast.Node, int) {
	switch node := node.(type) {
	case *ast.AnchorNode:
		return descend(node.Value, step)
	case *ast.MappingNode:
		for _, entry := range node.Values {
			if key := entry.Key.GetToken(); key.Value == step {
				return entry.Value, key.Position.Line
			}
		}
	case *ast.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Values) {
			return node.Values[i], node.Values[i].GetToken().Position.Line
		}
	}
	return nil, 0
}
