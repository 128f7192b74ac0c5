-- The metadata file. It is read at start-up; after that, queries read only `statements`.

-- One row.
CREATE TABLE IF NOT EXISTS head (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    version INTEGER NOT NULL,
    clock_offset_millis INTEGER NOT NULL
);

-- Text, because a sequence may step past 64 bits.
CREATE TABLE IF NOT EXISTS counters (id INTEGER PRIMARY KEY, next TEXT NOT NULL);

CREATE TABLE IF NOT EXISTS objects (id INTEGER PRIMARY KEY, json TEXT NOT NULL);

-- An object that UNDROP can bring back. It and its contents, a JSON list of ids, stay in `objects`.
CREATE TABLE IF NOT EXISTS dropped (
    id INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE,
    version INTEGER NOT NULL,
    expires_on TEXT NOT NULL,
    contents TEXT NOT NULL
);

-- How far back a table's history reaches.
CREATE TABLE IF NOT EXISTS tables (id INTEGER PRIMARY KEY REFERENCES objects ON DELETE CASCADE, json TEXT NOT NULL);

-- A segment in a table. Its rows are in a file under tables/, which clones share, or inline as an Arrow IPC stream.
-- Sets of positions are Roaring bitmaps in their portable format. The checksum is of the text and blobs before it.
CREATE TABLE IF NOT EXISTS placements (
    table_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    segment_id INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    births BLOB NOT NULL,
    void BLOB NOT NULL,
    summary TEXT NOT NULL,
    file TEXT,
    inline BLOB,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (table_id, segment_id)
);

CREATE TABLE IF NOT EXISTS deletions (
    table_id INTEGER NOT NULL,
    segment_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    positions BLOB NOT NULL,
    checksum INTEGER NOT NULL,
    FOREIGN KEY (table_id, segment_id) REFERENCES placements ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS deletions_by_placement ON deletions (table_id, segment_id, version);

-- The query ids that each commit holds the work of, for AT(STATEMENT => id).
CREATE TABLE IF NOT EXISTS statements (version INTEGER NOT NULL, id BLOB NOT NULL, PRIMARY KEY (version, id)) WITHOUT ROWID;

-- Load history: one attempt, by a COPY or a pipe, to load one file.
CREATE TABLE IF NOT EXISTS file_loads (
    id INTEGER PRIMARY KEY,
    table_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    json TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS file_loads_by_table ON file_loads (table_id);

-- Whether each path that a pipe has seen is waiting for a REFRESH, queued or done.
CREATE TABLE IF NOT EXISTS pipe_files (
    pipe_id INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
    path TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (pipe_id, path)
) WITHOUT ROWID;

-- Small values that belong to an object, or to the account under owner 0.
CREATE TABLE IF NOT EXISTS records (
    owner_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (owner_id, kind, key)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS records_go_with_their_owner AFTER DELETE ON objects
BEGIN
    DELETE FROM records WHERE owner_id = old.id;
END;
