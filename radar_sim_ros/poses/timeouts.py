"""How long a frame waits for each kind of input, in nanoseconds of simulation time.

There is no time-out for the scenario's required TF frames: a frame waits until they arrive.
"""

SECOND = 10**9
TRANSFORM_TOLERANCE = SECOND
"""How far a pose's stamp may be ahead of the clock, or behind it, when the pose arrives."""
OBJECT_TIMEOUT = SECOND
"""After this long without a pose, a listed object or a model's link vanishes or is left at rest."""
STARTUP_TIMEOUT = SECOND
"""How long the first frame waits for optional inputs that have not published yet."""
TRIGGER_TIMEOUT = SECOND
"""After this long without a message, a trigger topic is reported as idle."""
MAX_POSE_GAP = SECOND
"""A longer gap between two poses may be a pause in publishing, which is not interpolated."""
