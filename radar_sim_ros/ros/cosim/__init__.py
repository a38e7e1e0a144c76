"""Co-simulation: pausing and stepping a simulator, and the player that stands in for one."""
