# All that is needed to process one radar's cubes. Sent once, latched.
#
# A path of delay tau gives exp(+j 2 pi ((f0 + S t) tau - S tau^2 / 2)), with t counted from a
# chirp's first sample, so forward FFTs put range and receding motion in positive bins.

std_msgs/Header header        # frame_id is the radar's; the stamp is that of frame 0

float64 start_frequency       # Hz, f0, at a chirp's first sample
float64 slope                 # Hz/s, S
float64 sample_rate           # samples a second
bool real_adc                 # if so, a sample is sqrt(2) times the signal's real part
float64 chirp_interval        # s from one chirp's start to the next, whichever transmitter sends it
float64 frame_rate            # Hz; frame k starts at header.stamp + k / frame_rate
string trigger                # the topic whose stamps start the frames; empty if frame_rate does

uint32 samples                # the shape of a cube
uint32 chirps
uint32 channels

# Channel s * len(rx) + r is receiver r in slot s. Chirp c of that channel is the frame's chirp
# n = c * slots + s, where slots = channels / len(rx). In that chirp transmitter t sends with the
# weight code_amplitude[i] * exp(j code_phase[i]), where i = (n % code_length) * len(tx) + t.
# In TDM, slot s holds transmitter s alone. In BPM it holds code word s. DDM has one slot.
string mimo                   # "tdm", "bpm" or "ddm"
uint32 code_length            # chirps after which the code repeats
float64[] code_amplitude      # (code_length, transmitters), row by row
float64[] code_phase          # rad, likewise

geometry_msgs/Point[] tx      # m, in the radar's frame: x along the boresight, y left, z up
geometry_msgs/Point[] rx
string polarization           # "V", "H", "RHCP", "LHCP", or a slant in degrees
float64 antenna_gain_dbi      # of one element, on the boresight

float64 tx_power              # W, of one transmitter at weight 1
float64 adc_scale             # sqrt(W) at the antenna port for one unit of RadarCube.data
float64 noise_power           # W at the antenna port: the passband's noise density times sample_rate

float64 range_resolution      # m
float64 max_range             # m
float64 velocity_resolution   # m/s
float64 max_velocity          # m/s; range rates alias beyond plus or minus this

string[] class_names          # indexed by the class_id of detections, points and labels
string sensor                 # the whole sensor mapping, as JSON with the keys of a sensor file
