"""From incidents to people: silences, grouping, wording, and the channels that carry messages."""
