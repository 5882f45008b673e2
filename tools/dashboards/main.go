// Command dashboards writes the Grafana dashboards and the Prometheus rules into the folder it is given.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"text/template"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

//go:embed alerts.yaml.tmpl
var alerts string

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: dashboards DIR")
	}
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func generate() (map[string][]byte, error) {
	var rules bytes.Buffer
	// The usual delimiters are Prometheus's own.
	err := template.Must(template.New("").Delims("[[", "]]").Funcs(template.FuncMap{"grown": grown}).Parse(alerts)).Execute(&rules, nil)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"prometheus/alerts.yaml": rules.Bytes()}
	for name, builder := range map[string]*dashboard.DashboardBuilder{
		"overview": overview(), "cost": cost(), "governance": governance(), "pipeline": pipeline(),
	} {
		board, err := builder.Uid("swarmkit-" + name).Build()
		if err != nil {
			return nil, err
		}
		for i, p := range board.Panels {
			p.Panel.Id = new(uint32(i + 1))
		}
		text, err := json.MarshalIndent(board, "", "  ")
		if err != nil {
			return nil, err
		}
		files["grafana/"+name+".json"] = append(text, '\n')
	}
	return files, nil
}
