"""The default model: many cheap forecasts, weighted by how each did from earlier points of the same series."""
