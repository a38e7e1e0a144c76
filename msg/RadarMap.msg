# Power over range and one other axis.

uint8 RANGE_RATE=0            # columns are in m/s, positive when receding
uint8 AZIMUTH=1               # columns are in rad, positive to the left

std_msgs/Header header        # the simulation time of the first sample, and the radar's frame_id
uint64 frame_index

uint8 column_axis             # one of the constants above
float64[] ranges              # m, of each row, ascending
float64[] columns             # the value of each column, ascending
float32[] power_db            # (ranges, columns), row by row; dB over 1 W at the antenna port
