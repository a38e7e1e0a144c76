# An output that is a plain array of numbers, such as a mask or one that a plug-in adds.

std_msgs/Header header        # the simulation time of the first sample, and the radar's frame_id
uint64 frame_index

string[] axes                 # the name of each axis
uint32[] shape                # the length of each axis
string dtype                  # NumPy's name for the type of a number, such as "<f4"
uint8[] data                  # in C order
