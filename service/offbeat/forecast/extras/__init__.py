"""Models whose libraries are too heavy for the default install. Each imports its own only when it is called."""
