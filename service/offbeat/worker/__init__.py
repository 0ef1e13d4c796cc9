"""The scheduled jobs: load, call, save."""
