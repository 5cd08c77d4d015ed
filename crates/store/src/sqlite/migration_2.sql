-- The latest expiry of any id that a sweep has deleted in this epoch.
ALTER TABLE head ADD COLUMN swept_until INTEGER NOT NULL DEFAULT 0;
-- Microseconds per unit at the last charge.
ALTER TABLE buckets ADD COLUMN interval INTEGER;

PRAGMA user_version = 2;
