-- How samples have been arriving, and what people have said of incidents.

CREATE TABLE offbeat.rhythms (
    series_id bigint PRIMARY KEY REFERENCES offbeat.series ON DELETE CASCADE,
    rhythm    bytea NOT NULL  -- a RHYTHM record
);

CREATE TABLE offbeat.verdicts (
    incident_id bigint PRIMARY KEY REFERENCES offbeat.incident_records ON DELETE CASCADE,
    series_id   bigint NOT NULL,
    verdict     text NOT NULL CHECK (verdict IN ('normal', 'real', 'new normal')),
    -- The incident as it was judged, since a replay may change or withdraw it.
    since       timestamptz NOT NULL,
    until       timestamptz NOT NULL,
    kind        text NOT NULL,
    is_rise     boolean,
    peak_score  float8,
    given_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON offbeat.verdicts (series_id);
