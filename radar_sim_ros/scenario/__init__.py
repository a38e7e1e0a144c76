"""The scenario file, and the request for one frame."""
