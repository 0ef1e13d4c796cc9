-- The outbox, and its deliveries.

CREATE TABLE offbeat.outbox (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    incident_id bigint NOT NULL REFERENCES offbeat.incident_records,
    status      text NOT NULL CHECK (status IN ('firing', 'resolved')),
    created_at  timestamptz NOT NULL DEFAULT now(),
    routed      boolean NOT NULL DEFAULT false,
    unsent_because text
);
CREATE INDEX ON offbeat.outbox (id) WHERE NOT routed;
CREATE INDEX ON offbeat.outbox (incident_id);

CREATE TABLE offbeat.deliveries (
    outbox_id       bigint NOT NULL REFERENCES offbeat.outbox ON DELETE CASCADE,
    channel         text NOT NULL,  -- its name; its URL is a secret
    attempts        integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz NOT NULL DEFAULT '-infinity',
    delivered_at    timestamptz,
    error           text,
    PRIMARY KEY (outbox_id, channel)
);
CREATE INDEX ON offbeat.deliveries (channel, outbox_id) WHERE delivered_at IS NULL;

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
