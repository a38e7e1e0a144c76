# One detection in the radar's frame: x along the boresight, y left, z up.

uint16 FALSE_ALARM=0
uint16 DIRECT=1               # a direct echo, at the object's true position
uint16 MULTIPATH=2            # a ghost of the object
uint16 CLUTTER=3              # scenery or vegetation, by any path

# As measured.
geometry_msgs/Point position  # m
float32 range                 # m
float32 azimuth               # rad, positive to the left
float32 elevation             # rad, positive upwards
float32 velocity              # m/s of range rate, positive when receding; aliased, ego motion included
float32 snr_db
float32 rcs_dbsm

# Ground truth.
int32 object_id               # a RadarLabel's id, or -1 for a false alarm
uint16 class_id               # an index into RadarInfo.class_names
uint16 origin                 # one of the constants above
