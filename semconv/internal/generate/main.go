// Command generate writes semconv's constants and reference page from registry.yaml.
package main

import (
	"bytes"
	"embed"
	"fmt"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/goccy/go-yaml"
)

//go:embed *.tmpl
var templates embed.FS

type registry struct {
	Attributes  []struct{ Go, Key, Type, Where, Brief string }
	CommonFacts string `yaml:"common_facts"`
	Events      []struct{ Name, Scope, Role, Brief, Facts, Inputs, Outputs string }
}

var funcs = template.FuncMap{
	"camel": func(name string) string {
		words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '_' })
		for i, word := range words {
			if word == "llm" || word == "hitl" {
				words[i] = strings.ToUpper(word)
			} else {
				words[i] = strings.ToUpper(word[:1]) + word[1:]
			}
		}
		return strings.Join(words, "")
	},
	"slice_of": func(keys string) string { return fmt.Sprintf("%#v", strings.Fields(keys)) },
	"code": func(keys string) string {
		if keys == "" {
			return ""
		}
		return "`" + strings.Join(strings.Fields(keys), "` `") + "`"
	},
}

// render returns each generated file's content by its path below dir, the semconv folder.
func render(dir string) (map[string][]byte, error) {
	source, err := os.ReadFile(filepath.Join(dir, "registry.yaml"))
	if err != nil {
		return nil, err
	}
	var reg registry
	if err := yaml.UnmarshalWithOptions(source, &reg, yaml.Strict()); err != nil {
		return nil, err
	}
	set := template.Must(template.New("").Funcs(funcs).ParseFS(templates, "*.tmpl"))
	var code, page bytes.Buffer
	if err := set.ExecuteTemplate(&code, "generated.go.tmpl", reg); err != nil {
		return nil, err
	}
	if err := set.ExecuteTemplate(&page, "semconv.md.tmpl", reg); err != nil {
		return nil, err
	}
	formatted, err := format.Source(code.Bytes())
	return map[string][]byte{
		filepath.Join(dir, "generated.go"):          formatted,
		filepath.Join(dir, "..", "docs/semconv.md"): page.Bytes(),
	}, err
}

func main() {
	files, err := render(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
