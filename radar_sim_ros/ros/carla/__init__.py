"""Our own node on CARLA's Python client. Only `carla_client` imports ROS."""
