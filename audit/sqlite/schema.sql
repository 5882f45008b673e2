CREATE TABLE head (schema_version INTEGER NOT NULL, pruned INTEGER NOT NULL, position INTEGER NOT NULL) STRICT;
INSERT INTO head VALUES (1, 0, 0);

CREATE TABLE records (
    position INTEGER PRIMARY KEY,
    envelope INTEGER NOT NULL, -- envelopes.first_position
    name     TEXT NOT NULL,    -- with \ as \\ and NUL as \0
    time_ns  INTEGER NOT NULL,
    seq      INTEGER,
    id       BLOB NOT NULL,
    tag      INTEGER NOT NULL,
    payload  TEXT NOT NULL
) STRICT;
CREATE INDEX records_large ON records (position) WHERE octet_length(payload) > 4096;

CREATE TABLE envelopes (
    first_position INTEGER PRIMARY KEY,
    last_position  INTEGER NOT NULL,
    run_key        INTEGER NOT NULL,
    received_ns    INTEGER NOT NULL,
    salt           BLOB NOT NULL,
    resource       TEXT NOT NULL,
    envelope       TEXT NOT NULL
) STRICT;
CREATE INDEX envelopes_by_run ON envelopes (run_key);

CREATE TABLE subtrees (level INTEGER, idx INTEGER, hash BLOB NOT NULL, PRIMARY KEY (level, idx)) STRICT, WITHOUT ROWID;

CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;

-- No row of the log is changed, and only a pruned one is deleted.
CREATE TRIGGER records_no_update BEFORE UPDATE ON records
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER records_no_delete BEFORE DELETE ON records WHEN old.position > (SELECT pruned FROM head)
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER envelopes_no_update BEFORE UPDATE ON envelopes
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER envelopes_no_delete BEFORE DELETE ON envelopes WHEN old.first_position > (SELECT pruned FROM head)
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER subtrees_no_update BEFORE UPDATE ON subtrees
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER subtrees_no_delete BEFORE DELETE ON subtrees
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER head_only_advances BEFORE UPDATE ON head
WHEN new.position < old.position OR new.pruned < old.pruned OR new.pruned > new.position
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER head_no_delete BEFORE DELETE ON head
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
