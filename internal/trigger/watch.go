package trigger

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/swarmkit/swarmkit/internal/api"
)

// settle is how long a file must be left alone before it fires.
const settle = 500 * time.Millisecond

func (s *Set) startWatch(t *trigger) error {
	path := s.ws.Path(t.Watch)
	dir, pattern := filepath.Dir(path), filepath.Base(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(t.Watch, "/") {
		dir, pattern = filepath.Clean(path), "*"
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	watch := func() error { return errors.Join(os.MkdirAll(dir, 0o700), watcher.Add(dir)) }
	if err := watch(); err != nil {
		return errors.Join(err, watcher.Close())
	}
	s.Go(func(ctx context.Context) {
		defer watcher.Close()
		changed := map[string]time.Time{}
		for tick := time.Tick(settle / 5); ; {
			select {
			case <-ctx.Done():
				return
			case err := <-watcher.Errors:
				s.Missed(t.ID, "watch", err)
			case e := <-watcher.Events:
				if name := filepath.Base(e.Name); e.Has(fsnotify.Create|fsnotify.Write) && matches(pattern, name) {
					changed[e.Name] = time.Now()
				}
			case <-tick:
				// A folder that was removed and made again needs a new watch, and all its files are new.
				if len(watcher.WatchList()) == 0 && watcher.Add(dir) == nil {
					entries, _ := os.ReadDir(dir) // if it has gone again, so has the watch
					for _, entry := range entries {
						if matches(pattern, entry.Name()) {
							changed[filepath.Join(dir, entry.Name())] = time.Now()
						}
					}
				}
				s.fireSettled(ctx, t, changed)
			}
		}
	})
	return nil
}

// matches leaves hidden files out, as a shell does: editors and copy tools keep their drafts in them.
func matches(pattern, name string) bool {
	ok, _ := filepath.Match(pattern, name) // the pattern has been validated
	return ok && (name[0] != '.' || pattern[0] == '.')
}

// fireSettled starts one run for the files that are at rest. While the trigger is busy, they wait.
func (s *Set) fireSettled(ctx context.Context, t *trigger, changed map[string]time.Time) {
	var files []string
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		if time.Since(changed[path]) < settle {
			continue
		} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, path)
		} else {
			delete(changed, path)
		}
	}
	if len(files) == 0 {
		return
	}
	list, _ := json.Marshal(map[string][]string{"files": files}) // strings always encode
	_, err := s.fire(ctx, t, "watch", Firing{Input: strings.TrimSpace(t.Input + "\n\n" + string(list))})
	if api.HasStatus(err, http.StatusTooManyRequests) || ctx.Err() != nil {
		return
	} else if err != nil {
		s.Missed(t.ID, "watch", err)
	}
	for _, path := range files {
		delete(changed, path)
	}
}
