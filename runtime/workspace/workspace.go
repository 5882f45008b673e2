// Package workspace finds a swarmkit workspace and reads its workspace.yaml.
package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Names that users and scripts rely on.
const (
	ConfigFile = "workspace.yaml"
	StateDir   = ".swarmkit"
	EnvVar     = "SWARMKIT_WORKSPACE"
)

// Workspace is a folder with its configuration.
type Workspace struct {
	// Dir is absolute.
	Dir string
	Config
}

// Find returns the workspace folder: dir if it is given, else $SWARMKIT_WORKSPACE, else the nearest
// folder upward with workspace.yaml or .swarmkit, else the current folder.
func Find(dir string) (string, error) {
	if dir == "" {
		dir = os.Getenv(EnvVar)
	}
	start, err := filepath.Abs(dir)
	if err != nil || dir != "" {
		return start, err
	}
	for at := start; ; at = filepath.Dir(at) {
		for _, marker := range []string{ConfigFile, StateDir} {
			if _, err := os.Stat(filepath.Join(at, marker)); err == nil {
				return at, nil
			}
		}
		if at == filepath.Dir(at) {
			return start, nil
		}
	}
}

// Load finds a workspace as [Find] does and reads its configuration. No file means the defaults.
func Load(dir string) (*Workspace, error) {
	dir, err := Find(dir)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Dir: dir, Config: DefaultConfig()}
	path := filepath.Join(dir, ConfigFile)
	if err := ReadYAML(path, &w.Config); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := w.Validate(); err != nil {
		return nil, Locate(path, err)
	}
	return w, nil
}

// State returns the path of a file in the workspace's state folder.
func (w *Workspace) State(elem ...string) string {
	return filepath.Join(w.Dir, StateDir, filepath.Join(elem...))
}

// MakeState creates the state folder, for its owner only.
func (w *Workspace) MakeState() error { return os.MkdirAll(w.State(), 0o700) }

// Path resolves a path from the configuration against the workspace folder.
func (w *Workspace) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Dir, path)
}
