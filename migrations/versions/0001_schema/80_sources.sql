-- Pulled sources.

-- A row for each [[source]] that a worker has tried. It goes when the source leaves the settings.
CREATE TABLE offbeat.sources (
    name            text PRIMARY KEY,
    last_attempt_at timestamptz,
    last_success_at timestamptz,
    error           text,  -- why the last attempt failed; NULL if it did not
    failures        integer NOT NULL DEFAULT 0,  -- in a row
    is_waiting      boolean NOT NULL DEFAULT false,  -- its `ready` query is holding it back
    is_late         boolean NOT NULL DEFAULT false,  -- and has been for too long
    alert_series_id bigint REFERENCES offbeat.series ON DELETE SET NULL,  -- has its incident, while it is down or late
    warning         text,  -- something odd in what it read, which did not stop it
    -- Samples before this time have been read. While it stands still, so do the source's series, through no fault
    -- of their own: judge their freshness against it, and not against the clock.
    read_through    timestamptz,
    read_since      timestamptz,
    history_until   timestamptz,  -- the backfill is under way while `read_through` is before this
    newest_time     timestamptz,  -- of any sample that it has written
    changed_through timestamptz,  -- rows whose `changed` column is no later than this have been seen
    definition      bigint,       -- stands for the settings behind its samples
    last_arrival    bigint NOT NULL DEFAULT 0,  -- nothing that it has queued arrived later
    last_queued_at  timestamptz,  -- the same, by the clock: what is derived from a sample keeps its time of arrival
    created_at      timestamptz NOT NULL
);

CREATE TABLE offbeat.source_series (
    source     text NOT NULL REFERENCES offbeat.sources ON DELETE CASCADE,
    series_id  bigint PRIMARY KEY REFERENCES offbeat.series ON DELETE CASCADE,
    first_time timestamptz NOT NULL,  -- earlier samples came some other way, and the source leaves them alone
    definition bigint NOT NULL
);
CREATE INDEX ON offbeat.source_series (source);
