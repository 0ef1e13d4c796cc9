-- Models: all three tables can be rebuilt from the points.

CREATE TABLE offbeat.checkpoints (
    series_id bigint NOT NULL,
    through   timestamptz NOT NULL,  -- the last sample that the model has seen
    count     bigint NOT NULL,
    basis     bigint NOT NULL,
    checksum  bigint NOT NULL,
    model     bytea NOT NULL,
    PRIMARY KEY (series_id, through)
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);  -- A model that fits a page stays in it.
ALTER TABLE offbeat.checkpoints ALTER model SET STORAGE EXTERNAL;

-- One for each chunk: what learning reads in place of the samples.
CREATE TABLE offbeat.day_summaries (
    series_id bigint NOT NULL,
    day       timestamptz NOT NULL,
    slots     bytea NOT NULL,  -- store/summaries.py has the format
    PRIMARY KEY (series_id, day)
) WITH (toast_tuple_target = 4000);
ALTER TABLE offbeat.day_summaries ALTER slots SET STORAGE EXTERNAL;

CREATE TABLE offbeat.profiles (
    series_id      bigint PRIMARY KEY,
    fitted_through timestamptz NOT NULL,
    description    jsonb NOT NULL,
    season         text GENERATED ALWAYS AS (description ->> 'season') STORED,
    period_seconds float8 GENERATED ALWAYS AS ((description ->> 'period_seconds')::float8) STORED,
    adf_p          float8 GENERATED ALWAYS AS ((description ->> 'adf_p')::float8) STORED,
    kpss_p         float8 GENERATED ALWAYS AS ((description ->> 'kpss_p')::float8) STORED,
    stationary     boolean GENERATED ALWAYS AS ((description ->> 'stationary')::boolean) STORED,
    model          text GENERATED ALWAYS AS (description ->> 'model') STORED
);
