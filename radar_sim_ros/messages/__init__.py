"""ROS messages in and out, as CDR through `rosbags`. Nothing here needs ROS."""
