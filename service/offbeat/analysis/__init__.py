"""Statistics of one series. Arrays in, arrays out."""
