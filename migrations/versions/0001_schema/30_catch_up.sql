-- Catch-up.

-- While a series has a row here, the tick leaves it alone and puts its samples in `waiting`.
CREATE TABLE offbeat.catch_ups (
    series_id    bigint PRIMARY KEY,
    shard        smallint NOT NULL,
    stale_since  timestamptz,  -- results from here on are still to be rewritten
    done         boolean NOT NULL DEFAULT false,
    first_arrival bigint NOT NULL,  -- no sample that it waits for arrived before this
    requested_at timestamptz NOT NULL DEFAULT now(),
    next_turn_at timestamptz NOT NULL DEFAULT now(),
    error        text
);
CREATE INDEX ON offbeat.catch_ups (next_turn_at) WHERE NOT done;

-- A row holds samples of one series and UTC day, each with its arrival.
CREATE TABLE offbeat.waiting (
    series_id  bigint NOT NULL,
    first_time timestamptz NOT NULL,
    count      integer NOT NULL,
    samples    bytea NOT NULL
);
CREATE INDEX ON offbeat.waiting (series_id, first_time);
ALTER TABLE offbeat.waiting ALTER samples SET STORAGE EXTERNAL;

-- "Score this series again from here." Anyone may ask; the tick, which holds the model, starts the catch-up.
CREATE TABLE offbeat.replay_requests (
    series_id bigint NOT NULL,
    shard     smallint NOT NULL,
    since     timestamptz NOT NULL
);

-- Series that are to be scored again under a new rule or detector. Their old models keep watch until their turn comes.
CREATE TABLE offbeat.relearnings (
    series_id bigint PRIMARY KEY,
    shard     smallint NOT NULL
);
