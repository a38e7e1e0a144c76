# One frame of raw ADC samples. RadarInfo says how to process it.

uint8 COMPLEX_FLOAT32=0       # float32 I, then float32 Q: NumPy's complex64
uint8 COMPLEX_INT16=1         # int16 I, then int16 Q: the counts of a complex ADC
uint8 REAL_INT16=2            # one int16: the counts of a real ADC

std_msgs/Header header        # the simulation time of the first sample, and the radar's frame_id
uint64 frame_index            # on the radar's frame grid; a gap means that a frame was missed

uint32 samples                # per chirp
uint32 chirps                 # per channel
uint32 channels

uint8 encoding                # one of the constants above
uint8[] data                  # (samples, chirps, channels) in C order, little-endian
