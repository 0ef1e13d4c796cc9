"""Learning a profile, scoring samples and finding incidents. Arrays in, arrays out."""
