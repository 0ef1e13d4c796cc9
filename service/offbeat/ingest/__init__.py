"""Ways in: each turns its input into samples."""
