-- From the outbox to people: transitions become alerts, alerts gather in threads, and threads send messages.

CREATE TABLE offbeat.outbox (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    incident_id    bigint NOT NULL REFERENCES offbeat.incident_records ON DELETE CASCADE,
    status         text NOT NULL CHECK (status IN ('firing', 'resolved')),
    created_at     timestamptz NOT NULL DEFAULT now(),
    routed         boolean NOT NULL DEFAULT false,
    held           boolean NOT NULL DEFAULT false,  -- by a silence, which the incident may yet outlast
    unsent_because text
);
CREATE INDEX ON offbeat.outbox (id) WHERE NOT routed;
CREATE INDEX ON offbeat.outbox (id) WHERE held;
CREATE INDEX ON offbeat.outbox (incident_id);

CREATE VIEW offbeat.incidents AS
SELECT id, series_id, kind, started_at, ended_at, summary,
       ending, value, expected, lower, upper, peak_score, rank,
       past_notified OR EXISTS (
           SELECT FROM offbeat.outbox WHERE incident_id = i.id AND status = 'firing' AND unsent_because IS NULL
       ) AS notified
FROM offbeat.incident_records i
WHERE NOT withdrawn;

-- One problem, as one channel hears of it.
CREATE TABLE offbeat.threads (
    id         uuid PRIMARY KEY,  -- receivers see it, so it must differ from every other installation's
    channel    text NOT NULL,     -- its name; its URL is a secret
    severity   text NOT NULL,
    group_key  text NOT NULL,
    traits     text[] NOT NULL,   -- metrics and labels of its first alerts, one of which a later alert must share
    started_at timestamptz NOT NULL,  -- in data time
    opened_at  timestamptz NOT NULL,
    told       text CHECK (told IN ('firing', 'acknowledged', 'resolved')),
    sent_at    timestamptz,
    sent_count integer NOT NULL DEFAULT 0  -- since it last opened
);
CREATE INDEX ON offbeat.threads (channel) WHERE told IS DISTINCT FROM 'resolved';

-- One series in a thread. While it flaps, each new incident takes the place of the last.
CREATE TABLE offbeat.alerts (
    thread_id         uuid NOT NULL REFERENCES offbeat.threads ON DELETE CASCADE,
    channel           text NOT NULL,
    first_incident_id bigint NOT NULL,
    incident_id       bigint NOT NULL REFERENCES offbeat.incident_records ON DELETE CASCADE,
    series_id         bigint NOT NULL,
    started_at        timestamptz NOT NULL,
    reopenings        integer NOT NULL,
    calm_since        timestamptz,  -- when its incident was heard to have ended
    status            text NOT NULL CHECK (status IN ('firing', 'resolved')),
    told              text CHECK (told IN ('firing', 'resolved')),
    told_at           timestamptz,
    is_live           boolean GENERATED ALWAYS AS (status = 'firing' OR told IS DISTINCT FROM 'resolved') STORED,
    PRIMARY KEY (channel, first_incident_id)
);
CREATE INDEX ON offbeat.alerts (thread_id);
CREATE INDEX ON offbeat.alerts (thread_id) WHERE is_live;
CREATE INDEX ON offbeat.alerts (series_id);
CREATE INDEX ON offbeat.alerts (incident_id);
CREATE INDEX ON offbeat.alerts (told_at);

-- A message is worded once, so that every retry says the same.
CREATE TABLE offbeat.deliveries (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel         text NOT NULL,
    thread_id       uuid REFERENCES offbeat.threads ON DELETE CASCADE,  -- none for a re-send to Alertmanager
    lane            text NOT NULL,  -- messages in one lane of a channel never overtake each other
    message         jsonb NOT NULL,
    created_at      timestamptz NOT NULL,
    attempts        integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz NOT NULL DEFAULT '-infinity',
    refused         boolean NOT NULL DEFAULT false,
    failed_at       timestamptz,
    strikes         integer NOT NULL DEFAULT 0,  -- tries that failed though the channel had taken another in between
    error           text,
    finished_at     timestamptz  -- with an error, it went to the log instead
);
CREATE INDEX ON offbeat.deliveries (channel, lane, id) WHERE finished_at IS NULL;
CREATE INDEX ON offbeat.deliveries (thread_id);
CREATE INDEX ON offbeat.deliveries (created_at);

CREATE TABLE offbeat.acks (
    incident_id bigint PRIMARY KEY REFERENCES offbeat.incident_records ON DELETE CASCADE,
    acked_at    timestamptz NOT NULL DEFAULT now(),
    acked_by    text NOT NULL,
    comment     text NOT NULL
);

-- In data time, and kept after they end: a late sample may still fall into one.
CREATE TABLE offbeat.silences (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    selector   text NOT NULL,
    starts_at  timestamptz NOT NULL,
    ends_at    timestamptz,
    every      text,           -- such as 'mon-fri 02:00-03:30': then only those windows between the two times count
    timezone   text NOT NULL,  -- of `every`
    comment    text NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
