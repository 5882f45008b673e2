package duckdb

import "github.com/swarmkit/swarmkit/internal/duck"

// DB returns the database, so that user SQL can be given a copy of its file.
func (s *Store) DB() *duck.DB { return s.db }
