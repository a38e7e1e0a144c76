"""Ego motion, tracks and obstacles from any radar's clouds. None of it uses ground truth."""
