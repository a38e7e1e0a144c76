"""Find the propagation `Paths`, given the state of the scene and the radar's pose."""
