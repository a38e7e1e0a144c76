# One true object in the radar's frame: x along the boresight, y left, z up.

int32 id                      # the same in every frame, and never another object's
string name                   # the object's name in the scenario, or on its object list
uint16 class_id               # an index into RadarInfo.class_names
string class_name

geometry_msgs/Point center    # m, of the object's box
geometry_msgs/Vector3 size    # m, along the object's own x, y and z
float32 heading               # rad, from the boresight to the object's x axis, positive to the left
geometry_msgs/Vector3 velocity  # m/s, of the box's centre relative to the radar

# Its echo without ghosts, in the middle of the frame. Each extent is [min, max], or NaN if not visible.
bool visible                  # whether snr_db is at least -5 log10(channels)
float32 snr_db                # of the whole echo, over the noise in one cell; NaN if it has none
float32[2] range_extent       # m, in both maps
float32[2] range_rate_extent  # m/s, in the range-Doppler map; values past the map's end wrap round
float32[2] azimuth_extent     # rad, in the range-azimuth map
