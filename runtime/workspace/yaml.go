package workspace

import (
	"errors"
	"os"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns a file's text as UTF-8, without a byte order mark.
func ReadText(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return DecodeText(raw)
}

// DecodeText is [ReadText] for bytes from elsewhere.
func DecodeText(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	return text, err
}

// ReadYAML decodes a file into the struct that into points at. An unknown key or a wrong type is
// an error that names the file, line and key.
func ReadYAML(path string, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	var document any
	err = yaml.Unmarshal(text, &document)
	// Decoding a file that is empty, or all comments, would zero the defaults that into holds.
	if err == nil && document != nil {
		err = yaml.UnmarshalWithOptions(text, into, yaml.Strict())
	}
	if err != nil {
		return explain(path, text, err)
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
