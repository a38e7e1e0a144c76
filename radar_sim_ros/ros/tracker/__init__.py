"""The node that makes tracks and obstacles of a radar's clouds."""
