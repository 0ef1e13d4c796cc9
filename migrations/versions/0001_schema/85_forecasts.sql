-- Forecasts: one row for each series that a rule asks about, so that a refresh rewrites one row and not hundreds.

CREATE TABLE offbeat.forecast_records (
    series_id   bigint PRIMARY KEY REFERENCES offbeat.series ON DELETE CASCADE,
    basis       text NOT NULL,         -- the settings that it was made under
    first_day   timestamptz NOT NULL,  -- of the series' samples; it moves when older history is imported
    through     timestamptz NOT NULL,  -- the last sample that it rests on
    due_at      timestamptz NOT NULL,  -- a sample at or after this calls for a new forecast
    made_at     timestamptz NOT NULL DEFAULT now(),
    model       text,
    error       text,                  -- why there is no forecast
    micros      bigint[] NOT NULL,
    expected    float8[] NOT NULL,
    lower       float8[] NOT NULL,
    upper       float8[] NOT NULL
);

CREATE VIEW offbeat.forecasts AS
SELECT f.series_id, offbeat.moment(p.micros) AS time, p.expected, p.lower, p.upper
FROM offbeat.forecast_records f, unnest(f.micros, f.expected, f.lower, f.upper) AS p (micros, expected, lower, upper);

CREATE VIEW offbeat.forecast_status AS
SELECT series_id, through, made_at, model, error FROM offbeat.forecast_records;
