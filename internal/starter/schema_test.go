package starter_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/starter"
)

func check(t *testing.T, kind string, document []byte) error {
	text, err := starter.Schema(kind)
	require.NoError(t, err)
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal(text, &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	var value any
	document, err = yaml.YAMLToJSON(document)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(document, &value))
	return resolved.Validate(value)
}

func TestTheSchemasAcceptTheExamplesAndRefuseAMisspeltKey(t *testing.T) {
	for kind, name := range map[string]string{"workspace": "workspace.yaml", "topology": "*-swarm.yaml"} {
		for _, dir := range []string{"files", "../../examples/*"} {
			paths, err := filepath.Glob(filepath.Join(dir, name))
			require.NoError(t, err)
			require.NotEmpty(t, paths)
			for _, path := range paths {
				text, err := os.ReadFile(path)
				require.NoError(t, err)
				require.NoError(t, check(t, kind, text), path)
				misspelt := bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("prompt:"), []byte("promt:")), []byte("topology:"), []byte("topolgy:"))
				if !bytes.Equal(text, misspelt) {
					require.Error(t, check(t, kind, misspelt), path)
				}
			}
		}
	}
	require.NoError(t, check(t, "workspace", []byte("{stale_after: 1h30m, storage: {audit: {config: {path: x}}}}")))
	require.Error(t, check(t, "workspace", []byte("stale_after: soon")))
	require.Error(t, check(t, "topology", []byte("{root: {id: a, prompt: p}, skills: {s: {category: other}}}")))
}
