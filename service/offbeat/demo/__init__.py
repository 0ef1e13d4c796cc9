"""The sample series of `offbeat demo`."""
