// Package disk measures folders and the file systems that hold them.
package disk

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// Space is a file system's size, and what of it an ordinary user may still fill, in bytes.
type Space struct{ Total, Free int64 }

// SpaceAt measures the file system that holds path.
func SpaceAt(path string) (Space, error) {
	var s syscall.Statfs_t
	err := syscall.Statfs(path, &s)
	block := uint64(s.Bsize)
	return Space{Total: int64(s.Blocks * block), Free: int64(s.Bavail * block)}, err
}

// Used returns the size of the files below dir. Those that cannot be read count as empty.
func Used(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
