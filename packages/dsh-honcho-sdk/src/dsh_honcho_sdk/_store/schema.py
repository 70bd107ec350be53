"""The tables. A released migration never changes: add another to the end.

Some SQL names differ from those in Python:

- `forgotten` holds tombstones. Its column `heir` is `Tombstone.supersedes`.
- `passages.facts` is the packed `passages.ATTRIBUTES`.
- `deliveries.unsure_until` is `Entry.in_doubt_until`.
- `cursors.marker` is `Cursor.stamp`.
- `health` holds circuit breaker states, `facts` gauges, and `remnants` unpurged copies.
- `profiles.reach` is the `userContext` setting with which the profile was fetched.
"""

import sqlite3

from dsh_honcho import HOW_TO_UPGRADE, StorageError

MIGRATIONS = (
    """
    CREATE TABLE scopes (
        id INTEGER PRIMARY KEY,
        workspace TEXT NOT NULL,
        human TEXT NOT NULL,
        project TEXT NOT NULL,
        passages INTEGER NOT NULL DEFAULT 0,  -- The last passage number given out.
        removals INTEGER NOT NULL DEFAULT 0,  -- Tells other processes to reload their index.
        UNIQUE (workspace, human, project)
    );
    CREATE TABLE memories (
        id INTEGER PRIMARY KEY,
        scope INTEGER NOT NULL REFERENCES scopes,
        session TEXT NOT NULL,
        source_id TEXT NOT NULL,
        delivery_id TEXT NOT NULL,
        role TEXT NOT NULL,
        created_at INTEGER NOT NULL,  -- Microseconds since 1970, UTC.
        created_by_peer TEXT NOT NULL,
        observer TEXT NOT NULL,
        supersedes TEXT,
        text TEXT NOT NULL,
        shared TEXT,
        UNIQUE (scope, source_id)
    );
    CREATE INDEX memories_by_time ON memories (scope, created_at);
    CREATE INDEX memories_by_delivery ON memories (scope, delivery_id);
    CREATE INDEX corrections ON memories (scope) WHERE role = 'correction';
    CREATE TABLE forgotten (
        scope INTEGER NOT NULL REFERENCES scopes,
        source_id TEXT NOT NULL,
        trace BLOB NOT NULL,  -- Knows the memory under another id.
        heir TEXT,  -- What a correction of it supersedes instead.
        PRIMARY KEY (scope, source_id)
    ) WITHOUT ROWID;
    CREATE INDEX forgotten_by_trace ON forgotten (trace);

    -- The search index, all derived from memories. Each key starts with the scope, so a small
    -- project never reads a large one's pages.
    CREATE TABLE threads (
        scope INTEGER NOT NULL,
        session TEXT NOT NULL,
        first_passage INTEGER NOT NULL,
        last_passage INTEGER NOT NULL,
        PRIMARY KEY (scope, session)
    ) WITHOUT ROWID;
    CREATE TABLE passages (
        scope INTEGER NOT NULL,
        number INTEGER NOT NULL,
        memory INTEGER NOT NULL,
        start INTEGER NOT NULL,
        stop INTEGER NOT NULL,
        facts BLOB NOT NULL,
        postings BLOB NOT NULL,
        PRIMARY KEY (scope, number)
    ) WITHOUT ROWID;
    CREATE TABLE vectors (
        scope INTEGER NOT NULL,
        model INTEGER NOT NULL,
        number INTEGER NOT NULL,
        vector BLOB NOT NULL,
        PRIMARY KEY (scope, model, number)
    ) WITHOUT ROWID;

    -- Honcho. A destination is the URL of a workspace. Only profiles hold text.
    CREATE TABLE deliveries (
        id INTEGER PRIMARY KEY,
        delivery_id TEXT NOT NULL,
        destination TEXT NOT NULL,
        scope INTEGER NOT NULL REFERENCES scopes,
        session TEXT NOT NULL,
        delivered INTEGER NOT NULL DEFAULT 0,
        unsure_until REAL,
        code TEXT,
        UNIQUE (delivery_id, destination)
    );
    CREATE INDEX undelivered ON deliveries (id) WHERE NOT delivered;
    CREATE INDEX withdrawn ON deliveries (id) WHERE code = 'forgotten';
    CREATE TABLE health (
        destination TEXT NOT NULL,
        lane TEXT NOT NULL,
        failures INTEGER NOT NULL,
        failed_at REAL NOT NULL,
        retry_at REAL NOT NULL,
        error TEXT,
        PRIMARY KEY (destination, lane)
    ) WITHOUT ROWID;
    CREATE TABLE facts (
        destination TEXT NOT NULL,
        name TEXT NOT NULL,
        value REAL NOT NULL,
        PRIMARY KEY (destination, name)
    ) WITHOUT ROWID;
    CREATE TABLE cursors (
        destination TEXT NOT NULL,
        scope INTEGER NOT NULL REFERENCES scopes,
        session TEXT NOT NULL,
        position INTEGER NOT NULL,
        marker REAL NOT NULL,
        read_at REAL NOT NULL,
        watch_until REAL NOT NULL,
        PRIMARY KEY (destination, scope, session)
    ) WITHOUT ROWID;
    CREATE TABLE remnants (  -- Forgotten here, and possibly still in Honcho.
        destination TEXT NOT NULL,
        delivery_id TEXT NOT NULL,
        scope INTEGER NOT NULL REFERENCES scopes,
        session TEXT NOT NULL,
        noted_at REAL NOT NULL,
        PRIMARY KEY (destination, delivery_id)
    ) WITHOUT ROWID;
    CREATE TABLE profiles (
        destination TEXT NOT NULL,
        scope INTEGER NOT NULL REFERENCES scopes,
        reach TEXT NOT NULL,
        text TEXT NOT NULL,
        PRIMARY KEY (destination, scope)
    );
    """,
    """
    -- What another machine needs to find its copy. Tombstones of version 1 have none of these.
    ALTER TABLE forgotten ADD COLUMN session TEXT;
    ALTER TABLE forgotten ADD COLUMN created_at INTEGER;
    ALTER TABLE forgotten ADD COLUMN delivery_id TEXT;
    CREATE TABLE tombstone_deliveries (
        destination TEXT NOT NULL,
        scope INTEGER NOT NULL REFERENCES scopes,
        source_id TEXT NOT NULL,
        honcho_session TEXT,  -- The session that carries the tombstone; NULL until it is sent.
        PRIMARY KEY (destination, scope, source_id)
    ) WITHOUT ROWID;
    CREATE INDEX unsent_tombstones ON tombstone_deliveries (destination)
        WHERE honcho_session IS NULL;
    -- Version 1 told Honcho of no tombstone, so other machines may still have those memories.
    INSERT INTO tombstone_deliveries SELECT destination, scope, source_id, NULL FROM forgotten
        JOIN (SELECT destination, scope FROM remnants UNION SELECT destination, scope FROM cursors)
        USING (scope);
    ALTER TABLE remnants ADD COLUMN honcho_session TEXT;  -- Set while it is known to be there.

    CREATE INDEX passages_by_memory ON passages (memory);
    CREATE TABLE removals (  -- Lets other processes update their index without reloading it.
        scope INTEGER NOT NULL,
        serial INTEGER NOT NULL,  -- The value of scopes.removals after this removal.
        passages TEXT NOT NULL,  -- Their numbers, as a JSON array.
        PRIMARY KEY (scope, serial)
    );

    -- Where a delivery was last seen. The mirror reads everything once more to fill this in.
    ALTER TABLE deliveries ADD COLUMN honcho_session TEXT;
    CREATE INDEX deliveries_by_honcho_session
        ON deliveries (destination, scope, honcho_session, code) WHERE delivered;
    DELETE FROM cursors;
    ALTER TABLE cursors ADD COLUMN last_message TEXT;
    ALTER TABLE cursors ADD COLUMN awaiting TEXT;

    CREATE TABLE store (id TEXT NOT NULL);  -- One row. See `store_id`.
    INSERT INTO store VALUES (hex(randomblob(16)));

    CREATE TABLE progress (  -- The ranges of passage numbers that a job has done.
        scope INTEGER NOT NULL,
        job TEXT NOT NULL,
        first INTEGER NOT NULL,
        last INTEGER NOT NULL,
        PRIMARY KEY (scope, job, first)
    ) WITHOUT ROWID;
    -- Version 1 embedded each scope in order.
    INSERT INTO progress
        SELECT scope, 'vectors ' || model, 1, max(number) FROM vectors GROUP BY scope, model;
    CREATE TABLE segments (
        id INTEGER PRIMARY KEY,
        scope INTEGER NOT NULL,
        first INTEGER NOT NULL,
        last INTEGER NOT NULL,
        version INTEGER NOT NULL,
        attributes BLOB NOT NULL,
        terms BLOB NOT NULL,
        UNIQUE (scope, first)
    );
    CREATE TABLE segment_blocks (id INTEGER PRIMARY KEY, postings BLOB NOT NULL);
    CREATE TABLE segment_signs (
        segment INTEGER NOT NULL,
        model INTEGER NOT NULL,
        signs BLOB NOT NULL,
        UNIQUE (segment, model)
    );
    CREATE TRIGGER segment_deleted AFTER DELETE ON segments BEGIN
        DELETE FROM segment_blocks WHERE id >= old.id << 16 AND id < (old.id + 1) << 16;
        DELETE FROM segment_signs WHERE segment = old.id;
    END;
    -- A process of version 1 that is still running forgets by deleting the memory's row, and does
    -- not know that a segment has a copy of its passages.
    CREATE TRIGGER passage_deleted AFTER DELETE ON passages
    WHEN NOT EXISTS (SELECT 1 FROM memories WHERE id = old.memory) BEGIN
        DELETE FROM segments WHERE scope = old.scope AND old.number BETWEEN first AND last;
        DELETE FROM statements WHERE scope = old.scope AND memory = old.memory;
    END;

    -- The spans of memories that make or end rules. Both tables are derived. See `rules`.
    CREATE TABLE statements (
        scope INTEGER NOT NULL,
        memory INTEGER NOT NULL,
        number INTEGER NOT NULL,
        created_at INTEGER NOT NULL,
        rank INTEGER NOT NULL,  -- 0 possible, 1 certain, 2 added by command, 3 personal.
        start INTEGER NOT NULL,
        stop INTEGER NOT NULL,
        kind INTEGER NOT NULL,
        score INTEGER NOT NULL,
        everywhere INTEGER NOT NULL,
        subject BLOB NOT NULL,
        PRIMARY KEY (scope, memory, number)
    ) WITHOUT ROWID;
    CREATE INDEX statements_by_rank ON statements (rank, scope, created_at);
    CREATE TABLE rule_scans (
        scope INTEGER PRIMARY KEY,
        version INTEGER NOT NULL,
        unscanned INTEGER NOT NULL  -- The memories up to this row id have still to be scanned.
    );

    ALTER TABLE memories ADD COLUMN item TEXT;  -- The `DigestItem` of a digest item, as JSON.
    CREATE INDEX digest_items ON memories (scope, session) WHERE role = 'digest';
    CREATE INDEX replacing_items ON memories (scope, supersedes)
        WHERE role = 'digest' AND supersedes NOT NULL;
    CREATE INDEX memories_by_session ON memories (scope, session, created_at, role);

    -- The bookkeeping of digests. It stays on this machine, and holds no text. See `digests`.
    CREATE TABLE turn_origins (
        session TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        noted_at REAL NOT NULL,
        provider TEXT,  -- This and the rest are NULL for a turn that came from Honcho.
        model TEXT,
        folders TEXT,  -- A JSON array.
        worker TEXT,
        PRIMARY KEY (session, created_at)
    ) WITHOUT ROWID;
    CREATE TABLE digest_parts (
        scope INTEGER NOT NULL REFERENCES scopes,
        session TEXT NOT NULL,
        key TEXT NOT NULL,
        turns TEXT NOT NULL,  -- The ids of its prompts, as a JSON array.
        provider TEXT NOT NULL,  -- Empty for DSH's default model.
        attempts INTEGER NOT NULL,
        retry_at REAL NOT NULL,
        error TEXT,  -- NULL once the part is done.
        PRIMARY KEY (scope, session, key)
    ) WITHOUT ROWID;
    CREATE TABLE digest_sessions (  -- The sessions that needed no more requests when last checked.
        scope INTEGER NOT NULL REFERENCES scopes,
        session TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        PRIMARY KEY (scope, session)
    ) WITHOUT ROWID;
    CREATE TABLE digest_spending (
        day TEXT NOT NULL PRIMARY KEY,
        tokens INTEGER NOT NULL,
        spent_budget INTEGER  -- The budget that has refused a request on this day.
    ) WITHOUT ROWID;

    CREATE TABLE recalls (  -- What recall gave the model. It stays on this machine. See `recalls`.
        id INTEGER PRIMARY KEY,
        workspace TEXT NOT NULL,  -- Not a row of `scopes`: a project may have no memories yet.
        human TEXT NOT NULL,
        project TEXT NOT NULL,
        session TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        ids TEXT NOT NULL,  -- A JSON array for each part: rules, last session and related.
        prompt TEXT,  -- The source_id of the prompt that followed.
        problem TEXT
    );
    CREATE INDEX recalls_by_session ON recalls (session);

    CREATE TABLE project_names (  -- Display names, which stay on this machine.
        scope INTEGER PRIMARY KEY REFERENCES scopes,
        name TEXT NOT NULL
    );

    -- Without this, listing a rare role would read every turn.
    CREATE INDEX memories_by_rare_role ON memories (scope, role, created_at)
        WHERE role = 'note' OR role = 'correction' OR role = 'digest';
    """,
)

REPACK_MEMORIES = (
    "CREATE TABLE repacked AS SELECT * FROM memories ORDER BY id",
    "DELETE FROM memories",
    "INSERT INTO memories SELECT * FROM repacked",
    "DROP TABLE repacked",
)
"""Rewrites `memories`, which clears the stale copies left by deleting or resizing rows."""


def pending_migrations(db: sqlite3.Connection) -> str:
    """Return a script that brings `db` up to date in one transaction, or "" if it is current."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if not 0 <= version <= len(MIGRATIONS):
        raise StorageError(
            "unknown_format",
            f"The store has format {version}, and this release reads up to {len(MIGRATIONS)}.",
            f"The store has not been changed. {HOW_TO_UPGRADE}",
        )
    steps = "".join(MIGRATIONS[version:])
    # Version 1 deleted and resized rows, and counted each such change as a removal.
    if version == 1 and db.execute("SELECT 1 FROM scopes WHERE removals").fetchone():
        steps += f"PRAGMA secure_delete = ON; {'; '.join(REPACK_MEMORIES)};"
    return steps and f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;"
