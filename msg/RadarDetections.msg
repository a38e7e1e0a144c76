# One frame's detections, in the order of its point cloud.

std_msgs/Header header        # the simulation time of the first sample, and the radar's frame_id
uint64 frame_index

RadarDetection[] detections
