"""Generated roads. Ground positions are complex numbers, x + iy."""
