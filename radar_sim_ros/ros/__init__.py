"""The code that runs under ROS 2: the radar node, co-simulation and launch support."""
