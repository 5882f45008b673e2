package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sort"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/plugin"
)

// fileName holds the range of positions in a file, and sorts in their order.
const fileName = "%020d-%020d.jsonl"

// folder is a [plugin.Store] with one file for each call of Record.
type folder struct {
	dir   string
	mu    sync.Mutex
	files []audit.Range
}

func openFolder(dir string) (*folder, error) {
	f := &folder{dir: dir}
	listing, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range listing {
		var r audit.Range
		if _, err := fmt.Sscanf(file.Name(), fileName, &r.After, &r.Through); err == nil {
			f.files = append(f.files, r)
		}
	}
	return f, nil
}

func (f *folder) path(r audit.Range) string {
	return filepath.Join(f.dir, fmt.Sprintf(fileName, r.After, r.Through))
}

func (f *folder) Record(_ context.Context, entries []plugin.Entry) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for i := range entries {
		if err := encoder.Encode(&entries[i]); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	r := audit.Range{After: entries[0].Position - 1, Through: entries[len(entries)-1].Position}
	if err := renameio.WriteFile(f.path(r), lines.Bytes(), 0o400); err != nil {
		return err
	}
	f.mu.Lock()
	f.files = append(f.files, r)
	f.mu.Unlock()
	// The file is durable only once its name is.
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// reaching returns the files that have a position in a range.
func (f *folder) reaching(r audit.Range) []audit.Range {
	f.mu.Lock()
	defer f.mu.Unlock()
	files := f.files[sort.Search(len(f.files), func(i int) bool { return f.files[i].Through > r.After }):]
	return files[:sort.Search(len(files), func(i int) bool { return files[i].After >= r.Through })]
}

func (f *folder) Query(_ context.Context, r audit.Range) iter.Seq2[plugin.Entry, error] {
	return func(yield func(plugin.Entry, error) bool) {
		for _, file := range f.reaching(r) {
			lines, err := os.ReadFile(f.path(file))
			if err != nil {
				yield(plugin.Entry{}, err)
				return
			}
			position := file.After
			for line := range bytes.Lines(lines) {
				if position++; position > r.After && position <= r.Through {
					var entry plugin.Entry
					err := json.Unmarshal(line, &entry)
					if !yield(entry, err) {
						return
					}
				}
			}
		}
	}
}

func (f *folder) Count(_ context.Context, r audit.Range) (n int64, _ error) {
	for _, file := range f.reaching(r) {
		n += min(file.Through, r.Through) - max(file.After, r.After)
	}
	return n, nil
}
