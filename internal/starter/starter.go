// Package starter writes a first workspace, and the JSON Schemas with which editors check its files.
package starter

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed all:files
var files embed.FS

// File is a file of the starter workspace.
type File struct {
	Path string `json:"path"`
	// Kept is set for a file that was there already, and has been left as it was.
	Kept bool `json:"kept"`
}

// Write adds the files that dir lacks, and brings the schemas up to date.
func Write(dir string) (written []File, err error) {
	if err := os.MkdirAll(filepath.Join(dir, "schemas"), 0o755); err != nil {
		return nil, err
	}
	entries, err := files.ReadDir("files")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		content, _ := files.ReadFile("files/" + entry.Name()) // it has just been listed
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			_, err = f.Write(content)
			err = errors.Join(err, f.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return written, err
		}
		written = append(written, File{path, err != nil})
	}
	for _, kind := range Kinds {
		path := filepath.Join(dir, "schemas", kind+".json")
		schema, err := Schema(kind)
		if err == nil {
			err = os.WriteFile(path, schema, 0o644)
		}
		if err != nil {
			return written, err
		}
		written = append(written, File{Path: path})
	}
	return written, nil
}
