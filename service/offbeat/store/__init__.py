"""All SQL, and the embedded server."""
