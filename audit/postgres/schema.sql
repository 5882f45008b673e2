-- One row. Whoever appends locks it first, so the nodes of a fleet take turns.
CREATE TABLE head (
    schema_version bigint NOT NULL,
    pruned         bigint NOT NULL,
    position       bigint NOT NULL,
    only_row       boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
INSERT INTO head VALUES (1, 0, 0);

CREATE TABLE records (
    position bigint PRIMARY KEY,
    envelope bigint NOT NULL, -- envelopes.first_position
    time_ns  bigint NOT NULL,
    seq      bigint,
    tag      smallint NOT NULL,
    id       bytea NOT NULL,
    name     text NOT NULL,   -- with \ as \\ and NUL as \0
    payload  text NOT NULL    -- not jsonb, which would change the bytes that are hashed
) PARTITION BY RANGE (position);
CREATE INDEX records_large ON records (position) WHERE octet_length(payload) > 4096;

CREATE TABLE envelopes (
    first_position bigint PRIMARY KEY,
    last_position  bigint NOT NULL,
    run_key        bigint NOT NULL,
    received_ns    bigint NOT NULL,
    salt           bytea NOT NULL,
    resource       text NOT NULL,
    envelope       text NOT NULL
) PARTITION BY RANGE (first_position);
CREATE INDEX envelopes_by_run ON envelopes (run_key, first_position);

CREATE TABLE subtrees (level integer, idx bigint, hash bytea NOT NULL, PRIMARY KEY (level, idx));

CREATE TABLE state (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);

-- No row of the log is changed, and only a pruned one is deleted.
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit log is append-only' USING ERRCODE = 'insufficient_privilege';
END $$;

CREATE FUNCTION is_pruned(bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN $1 <= (SELECT pruned FROM head);

CREATE TRIGGER no_update BEFORE UPDATE ON records FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER no_delete BEFORE DELETE ON records FOR EACH ROW WHEN (NOT is_pruned(old.position)) EXECUTE FUNCTION refuse();
CREATE TRIGGER no_truncate BEFORE TRUNCATE ON records EXECUTE FUNCTION refuse();
CREATE TRIGGER no_update BEFORE UPDATE ON envelopes FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER no_delete BEFORE DELETE ON envelopes FOR EACH ROW WHEN (NOT is_pruned(old.first_position)) EXECUTE FUNCTION refuse();
CREATE TRIGGER no_truncate BEFORE TRUNCATE ON envelopes EXECUTE FUNCTION refuse();
CREATE TRIGGER no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON subtrees EXECUTE FUNCTION refuse();
CREATE TRIGGER no_delete BEFORE DELETE OR TRUNCATE ON head EXECUTE FUNCTION refuse();
CREATE TRIGGER only_advances BEFORE UPDATE ON head FOR EACH ROW
WHEN (new.position < old.position OR new.pruned < old.pruned OR new.pruned > new.position) EXECUTE FUNCTION refuse();

-- Idle nodes listen on a channel named for the schema.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify(TG_TABLE_SCHEMA, '');
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER UPDATE ON head FOR EACH ROW EXECUTE FUNCTION announce();

-- For people with psql. swarmkit itself does not read it.
CREATE VIEW events AS
SELECT
    r.position,
    encode(r.id, 'hex')::uuid AS event_id,
    r.name,
    to_timestamp(r.time_ns / 1e9) AS "timestamp",
    to_timestamp(e.received_ns / 1e9) AS received_at,
    r.seq,
    e.envelope::json AS envelope,
    r.payload::json AS payload,
    e.resource::json AS resource
FROM records r JOIN envelopes e ON r.envelope = e.first_position
WHERE r.position > (SELECT pruned FROM head);
