package workspace

import (
	"errors"
	"fmt"
	"os"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadYAML decodes a file into the struct that into points at. An unknown key or a wrong type is
// an error that names the file and line.
func ReadYAML(path string, into any) error {
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	var document any
	if err == nil {
		err = yaml.Unmarshal(text, &document)
	}
	// Decoding a file that is empty, or all comments, would zero the defaults that into holds.
	if err == nil && document != nil {
		err = yaml.UnmarshalWithOptions(text, into, yaml.Strict())
	}
	// The library's own message quotes the lines around the fault, which may hold a secret.
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		return fmt.Errorf("%s:%d: %s", path, located.GetToken().Position.Line, located.GetMessage())
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Block is a part of the configuration whose keys depend on a provider named beside it.
type Block map[string]any

// Decode fills the struct that into points at. An unknown key is an error.
func (b Block) Decode(into any) error {
	if len(b) == 0 {
		return nil
	}
	text, err := yaml.Marshal(b)
	if err == nil {
		err = yaml.UnmarshalWithOptions(text, into, yaml.Strict())
	}
	if located, ok := errors.AsType[yaml.Error](err); ok {
		return errors.New(located.GetMessage())
	}
	return err
}
