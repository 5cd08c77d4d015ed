-- One row. `commits` and `home` (the instance fingerprint) are for rollback detection.
CREATE TABLE head (
    revision INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    commits INTEGER NOT NULL,
    home TEXT NOT NULL
) STRICT;
INSERT INTO head VALUES (0, 0, 0, '');

CREATE TABLE records (name TEXT PRIMARY KEY, text TEXT NOT NULL) STRICT;
-- Redeemed ids, each with its idempotency hash.
CREATE TABLE marks (key BLOB PRIMARY KEY, receipt BLOB NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE buckets (name TEXT PRIMARY KEY, full_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE counts (
    hour INTEGER,
    site TEXT,
    event TEXT,
    times INTEGER NOT NULL,
    PRIMARY KEY (hour, site, event)
) STRICT, WITHOUT ROWID;

PRAGMA user_version = 1;
