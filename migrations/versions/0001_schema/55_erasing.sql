-- What retention and `offbeat delete` leave behind.

-- A series has no samples before its cut, so a replay starts here.
CREATE TABLE offbeat.cuts (
    series_id    bigint PRIMARY KEY REFERENCES offbeat.series ON DELETE CASCADE,
    at           timestamptz NOT NULL,  -- a midnight, in UTC
    summary_days integer NOT NULL,      -- how far before it learning still reads
    count        bigint NOT NULL,       -- of the samples that the model has seen
    basis        bigint NOT NULL,
    checksum     bigint NOT NULL,
    model        bytea NOT NULL,
    last_slot    bytea NOT NULL         -- of the history that the model has asked to learn from, if it has
);
ALTER TABLE offbeat.cuts ALTER model SET STORAGE EXTERNAL;

-- Ids that no longer stand for their names. Whoever keeps ids in memory follows this table.
CREATE TABLE offbeat.deletions (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    series_ids bigint[] NOT NULL,
    resume_at  timestamptz  -- when a worker is to remove what is left of them; NULL once nothing is
);
CREATE INDEX ON offbeat.deletions (resume_at) WHERE resume_at IS NOT NULL;
