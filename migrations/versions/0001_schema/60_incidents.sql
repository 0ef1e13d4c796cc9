-- Incidents.

CREATE TABLE offbeat.incident_records (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    series_id       bigint NOT NULL REFERENCES offbeat.series,
    origin          text NOT NULL DEFAULT 'detector',  -- the job that keeps it
    kind            text NOT NULL,
    started_at      timestamptz NOT NULL,
    last_anomaly_at timestamptz NOT NULL,
    ended_at        timestamptz,
    closed_at       timestamptz,  -- the sample at which the end became known
    ending          text,
    summary         text NOT NULL,
    value           float8,
    expected        float8,
    lower           float8,
    upper           float8,
    peak_score      float8,
    rank            float8,  -- from 0 to 1, how much it resembles those that were called real
    withdrawn       boolean NOT NULL DEFAULT false,
    dismissed       boolean NOT NULL DEFAULT false,  -- ended by a person, whose word no job overrules
    -- What the outbox said of it, in rows that have since been trimmed.
    past_notified   boolean NOT NULL DEFAULT false,
    past_unsent_because text,
    -- The last transition that went to the outbox. It is what keeps a replay from sending anything twice.
    told            text CHECK (told IN ('firing', 'resolved'))
);
CREATE UNIQUE INDEX ON offbeat.incident_records (series_id, started_at, origin) WHERE NOT withdrawn;
CREATE INDEX ON offbeat.incident_records (series_id);  -- Deleting a series must find the withdrawn ones too.
CREATE INDEX ON offbeat.incident_records (started_at);
CREATE INDEX ON offbeat.incident_records (id) WHERE ended_at IS NULL;
CREATE INDEX ON offbeat.incident_records (origin) WHERE closed_at IS NULL AND origin <> 'detector';
