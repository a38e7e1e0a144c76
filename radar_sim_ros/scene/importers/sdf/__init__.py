"""Gazebo's SDF worlds and models, and URDF robots. docs/reference/worlds.md has the rules."""
