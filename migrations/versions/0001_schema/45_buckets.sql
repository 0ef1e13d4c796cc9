-- Series that are made of others, a bucket at a time: aggregated events, and merged series.

-- Rows that a rule's `aggregate` makes events. Any number may share a time.
CREATE TABLE offbeat.events (
    series_id bigint NOT NULL,
    time      timestamptz NOT NULL,
    value     float8 NOT NULL
);
CREATE INDEX ON offbeat.events (series_id, time);

CREATE TABLE offbeat.bucketed (
    series_id    bigint PRIMARY KEY REFERENCES offbeat.series,
    shard        smallint NOT NULL,
    closed_until timestamptz NOT NULL DEFAULT 'infinity',  -- where its first open bucket starts
    due_at       timestamptz NOT NULL DEFAULT 'infinity'   -- when that bucket closes
);

CREATE TABLE offbeat.members (
    member_id bigint PRIMARY KEY REFERENCES offbeat.series,
    series_id bigint NOT NULL REFERENCES offbeat.bucketed
);
CREATE INDEX ON offbeat.members (series_id);

-- "A member has new samples from here on." Only ever inserted and deleted, so workers never wait for each other.
CREATE TABLE offbeat.bucket_marks (
    series_id  bigint NOT NULL,
    since      timestamptz NOT NULL,
    is_history boolean NOT NULL
);
CREATE INDEX ON offbeat.bucket_marks (series_id, since);
