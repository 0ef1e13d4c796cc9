"""Anomaly alerts for any time series in Postgres."""
