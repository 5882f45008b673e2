package starter

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/swarmkit/swarmkit/runtime/swarm"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Kinds are the files that have a schema.
var Kinds = []string{"workspace", "topology"}

// Schema returns the JSON Schema of a kind of file. It is made from the types that read the file,
// so it cannot fall behind them.
func Schema(kind string) ([]byte, error) {
	file := map[string]any{"workspace": workspace.Config{}, "topology": swarm.Topology{}}[kind]
	if file == nil {
		return nil, fmt.Errorf("there is no schema for %q: use workspace or topology", kind)
	}
	reflector := jsonschema.Reflector{
		FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, Anonymous: true, ExpandedStruct: true,
		Namer: func(t reflect.Type) string {
			if t.Name() == "" {
				return ""
			}
			return path.Base(t.PkgPath()) + "." + t.Name()
		},
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if t == reflect.TypeFor[time.Duration]() {
				return &jsonschema.Schema{Type: "string", Pattern: `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`}
			}
			return nil
		},
	}
	schema := reflector.Reflect(file)
	schema.Title = "swarmkit " + kind
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}
