package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheCommittedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join("../../dashboards", name)); !bytes.Equal(got, want) {
			t.Errorf("dashboards/%s is out of date: run `make dashboards`", name)
		}
	}
}
