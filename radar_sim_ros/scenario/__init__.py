"""What is asked for: the scenario file, its inputs, and the request for one frame."""
