"""Point clouds and range-azimuth maps of any radar: reading them, and their statistics."""
