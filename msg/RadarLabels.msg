# The ground truth at one frame's stamp.

std_msgs/Header header        # the simulation time of the first sample, and the radar's frame_id
uint64 frame_index

string world_frame
geometry_msgs/Pose radar_pose    # in world_frame
geometry_msgs/Twist radar_twist  # m/s and rad/s, in the axes of world_frame

RadarLabel[] labels
