# How well the radar sees each object of the RadarLabels with the same stamp, in the same order.

std_msgs/Header header        # the simulation time of the first sample, and the radar's frame_id
uint64 frame_index

int32[] id                    # a RadarLabel's id
float32[] occlusion           # the share of it that other objects hide from the radar; NaN if unknown
int8[] occlusion_level        # 0 under a tenth, 1 under a half, or else 2; -1 if unknown
int32[] point_count           # its detections, without ghosts; -1 if the frame was made without any
