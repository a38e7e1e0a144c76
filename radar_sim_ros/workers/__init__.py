"""Worker processes, which make several frames or sequences at once."""
