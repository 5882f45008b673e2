//go:build !linux

package duck

func releaseFreed() {}
