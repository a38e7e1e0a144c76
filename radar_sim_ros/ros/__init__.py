"""ROS 2: poses in, messages out. Only the node, the player and what they alone use need ROS."""
