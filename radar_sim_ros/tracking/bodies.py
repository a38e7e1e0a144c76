"""The state of every track, and how it moves on between clouds.

A body is a box. Its state is the centre's x and y in the radar's frame, the velocity over the
ground in the radar's axes, the turn rate, and the wander: how far to the side of the true centre
its echoes put it. `centre` includes the wander.

Range rates cannot tell a body that crosses the line of sight from one that turns. So each body has
three interacting models: it goes straight, it turns steadily, or its turn rate has just jumped.
The state is their mean, and each model is kept as its offset from that.
"""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Records
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.scan import columns, dot
from radar_sim_ros.tracking.settings import TrackerSettings

BODY = np.dtype(
    [
        ("id", "i8"),  # 0 until it is first reported
        ("centre", "c16"),
        ("velocity", "c16"),
        ("mean_velocity", "c16"),  # over the last half second or so
        ("top_speed", "f8"),
        ("turn_rate", "f8"),
        ("wander", "f8"),
        ("jitter", "f8"),  # the variance of its echoes to the side, over the usual one
        ("left_over", "f8"),  # how far to its side its echoes were, after the last correction
        ("covariance", "f8", (6, 6)),
        ("shares", "f8", 3),  # the probability of each model
        ("offsets", "f8", (3, 6)),
        ("covariances", "f8", (3, 6, 6)),
        ("axis", "c16"),  # the unit vector along its length
        ("extent", "f8", 2),  # the length and width that its points have shown
        ("size", "f8", 2),
        ("height", "f8"),
        ("level", "f8"),
        ("hits", "i8"),
        ("evidence", "f8"),  # its hits, of which doubtful ones count less
        ("point_count", "i8"),
        ("unseen", "f8"),  # seconds
        ("age", "f8"),
        ("near_range", "f8"),  # of its first nearest point, moved on by its range rate
        ("doppler_share", "f8"),  # of its recent echo, the share that was not still
        ("ghost_share", "f8"),  # of its recent frames, the share in which it looked like a ghost
        ("moving", "?"),
        ("vehicle", "?"),
    ]
)
TURN_STD, TURN_SECONDS = 0.4, 2.0
"""Turn rates in rad/s have this standard deviation, and last about this long."""
STRAIGHT_STD, JUMP_STD = 0.008, 0.7
"""In rad/s: of the turn rate of a body that goes straight, and of a jump in it."""
TURN_SPEED = 6.0
"""Above this speed, turns are gentler."""
SWITCHES = np.array([[0, 0.7, 0.05], [0.3, 0, 0.2], [0.3, 1e3, 0]])
"""How often in a second the model of each row gives way to that of each column."""
FIRST_SHARES = 0.8, 0.19, 0.01
PUSH_SECONDS = 0.1
"""An acceleration lasts about this long, whatever the frame rate."""
SIDEWAYS = 0.4, 0.08, 0.08
"""In each model, the share of its acceleration with which a vehicle moves sideways without turning.
That stands for the turns that are too gentle to tell from going straight."""
SLIDE_STD = 0.03
"""The rad/s at which the echo of a small thing slides about, as others mix with it."""
MEAN_SECONDS = 0.4
WANDER_STD, WANDER_SECONDS = 0.25, 1.5
"""The strongest echo of a vehicle moves this many metres over its width, in about this time."""
WALKING_SPEED, STRIDE_SPEED = 2.0, 3.5
"""The most speed of a walker, and that which its limbs can make it seem to have."""
LIMB_SPEED, PEDAL_SPEED = 0.35, 0.15
"""The spread of range rates in m/s, on a walker and on a faster body that is not a vehicle."""
RECENTRING = 0.4
"""The error of a step to a new centre, as a share of it."""
END_ON = 0.9
"""The least cosine between a body's axis and the line of sight at which it is seen end on."""


def axes_of(bodies: Records) -> Complexes:
    """(bodies, 2) the unit vectors along and across."""
    return np.asarray(bodies["axis"][:, None] * [1, 1j])


def variance_along(covariance: Floats, axes: Complexes) -> Floats:
    """(n, axes) from (n, 2, 2) covariances and (n, axes) unit vectors."""
    vectors = columns(axes)
    return np.asarray(((vectors @ covariance) * vectors).sum(axis=-1))


def predict(bodies: Records, ego: EgoMotion, seconds: float, settings: TrackerSettings) -> None:
    turn = np.exp(1j * bodies["turn_rate"] * seconds)
    own_turn = np.exp(-1j * ego.yaw_rate * seconds)
    velocity = bodies["velocity"].copy()
    sight = bodies["centre"] / abs(bodies["centre"]).clip(1e-6)
    bodies["near_range"] += dot(velocity - ego.velocity, sight) * seconds
    bodies["centre"] = ego.carried(bodies["centre"] + velocity * (1 + turn) / 2 * seconds, seconds)
    bodies["velocity"] *= turn * own_turn
    bodies["mean_velocity"] *= own_turn
    bodies["mean_velocity"] += (bodies["velocity"] - bodies["mean_velocity"]) * (
        1 - np.exp(-seconds / MEAN_SECONDS)
    )
    bodies["axis"] *= np.where(bodies["moving"], turn * own_turn, own_turn)
    aside, fading = 1j * bodies["axis"], np.exp(-seconds / WANDER_SECONDS)
    bodies["centre"] += (fading - 1) * bodies["wander"] * aside
    bodies["wander"] *= fading
    bodies["unseen"] += seconds
    bodies["age"] += seconds

    jacobian = np.zeros((len(bodies), 6, 6))
    jacobian[:, :2, :2] = _as_matrix(np.asarray(own_turn))
    jacobian[:, :2, 2:4] = _as_matrix(own_turn * (1 + turn) / 2 * seconds)
    jacobian[:, 2:4, 2:4] = _as_matrix(turn * own_turn)
    jacobian[:, :2, 4] = columns(0.5j * velocity * seconds**2)
    jacobian[:, 2:4, 4] = columns(1j * velocity * seconds)
    jacobian[:, 4, 4] = 1
    jacobian[:, :2, 5], jacobian[:, 5, 5] = columns((fading - 1) * aside), fading
    push = settings.acceleration_std * np.sqrt(PUSH_SECONDS * seconds) * axes_of(bodies)[:, None]
    push = push * np.where(on_wheels(bodies)[:, None, None], [[1, s] for s in SIDEWAYS], 0.6)
    noise = np.zeros((len(bodies), 3, 4, 6))
    noise[..., :2, :2], noise[..., :2, 2:4] = columns(push) * seconds / 2, columns(push)
    sliding = np.sqrt(ego.yaw_rate_variance + ~rolling(bodies) * SLIDE_STD**2)
    noise[..., 2, :2] = columns(1j * bodies["centre"] * sliding * seconds)[:, None]
    noise[..., 3, 5] = (wander_std(bodies) * np.sqrt(1 - fading**2))[:, None]
    noise[..., 3, :2] = columns(aside[:, None] * noise[..., 3, 5])
    _predict_models(bodies, jacobian, noise.swapaxes(2, 3) @ noise, seconds)


def _predict_models(bodies: Records, jacobian: Floats, noise: Floats, seconds: float) -> None:
    """Mix the models, and move each on. The state has moved on at its own turn rate."""
    rates = SWITCHES.sum(axis=1, keepdims=True)
    staying = np.exp(-rates * seconds)
    joint = bodies["shares"][..., None] * (staying * np.eye(3) + (1 - staying) * SWITCHES / rates)
    joint = joint.swapaxes(1, 2) + 1e-12
    shares = joint.sum(axis=2)
    offsets, covariances = mixed(
        joint / shares[..., None], bodies["offsets"][:, None], bodies["covariances"][:, None]
    )
    # The turn rate changes at any time between the clouds, so on average halfway.
    effect, timing = np.zeros((2, len(bodies), 1, 6))
    swerve = columns(1j * bodies["velocity"] * seconds)
    effect[:, 0, :2], effect[:, 0, 2:4], effect[:, 0, 4] = swerve * seconds / 6, swerve / 2, 1
    timing[:, 0, 2:4] = swerve / np.sqrt(12)
    decay = np.exp(-seconds / TURN_SECONDS)
    loss = np.array([-1, decay - 1, 0])[:, None] * effect
    jacobians = jacobian[:, None] + loss[..., None] * np.eye(6)[4]
    variance = (turn_stds(bodies) ** 2 * [1, 1 - decay**2, 1])[..., None, None]
    bodies["shares"] = shares
    bodies["offsets"] = (jacobians @ offsets[..., None])[..., 0]
    bodies["offsets"] += loss * bodies["turn_rate"][:, None, None]
    bodies["covariances"] = jacobians @ covariances @ jacobians.swapaxes(2, 3) + noise
    bodies["covariances"] += variance * (outer(effect) + outer(timing))
    combine(bodies)


def outer(vectors: Floats) -> Floats:
    return vectors[..., None] * vectors[..., None, :]


def mixed(shares: Floats, means: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of a mixture, whose parts lie along the last axis of `shares`."""
    mean = (shares[..., None] * means).sum(axis=-2)
    spread = covariances + outer(means - mean[..., None, :])
    return mean, (shares[..., None, None] * spread).sum(axis=-3)


def combine(bodies: Records) -> None:
    """Make the state and its covariance those of the models together."""
    mean, bodies["covariance"] = mixed(bodies["shares"], bodies["offsets"], bodies["covariances"])
    bodies["offsets"] -= mean[:, None]
    shift(bodies, mean)


def start_models(bodies: Records) -> None:
    """Give new bodies their models, which differ from `covariance` only in the turn rate."""
    bodies["shares"], bodies["covariances"] = FIRST_SHARES, bodies["covariance"][:, None]
    bodies["covariances"][..., 4, 4] = turn_stds(bodies) ** 2
    combine(bodies)


def turn_stds(bodies: Records) -> Floats:
    """(bodies, models)."""
    gentler = (TURN_SPEED / abs(bodies["velocity"]).clip(TURN_SPEED))[:, None] ** [0, 1.5, 1.5]
    return np.where(rolling(bodies)[:, None], gentler * [STRAIGHT_STD, TURN_STD, JUMP_STD], 0.02)


def aspect(bodies: Records) -> Floats:
    """1 for a body that is seen end on, and 0 for one that is seen from the side."""
    return np.asarray(abs(dot(bodies["axis"], bodies["centre"])) / abs(bodies["centre"]).clip(1e-6))


def wander_std(bodies: Records) -> Floats:
    """A side that faces the radar is placed by its range, which does not wander."""
    usual = WANDER_STD * aspect(bodies) * on_wheels(bodies)
    return np.asarray(0.01 + usual * np.sqrt(bodies["jitter"]))


def shift(bodies: Records, step: Floats) -> None:
    """Add (bodies, 6) to the states."""
    bodies["centre"] += step[:, :2] @ [1, 1j]
    bodies["velocity"] += step[:, 2:4] @ [1, 1j]
    bodies["turn_rate"] += step[:, 4]
    bodies["wander"] += step[:, 5]


def recentre(bodies: Records, step: Complexes) -> None:
    """Take another place on each body for its centre. That is no motion, but it adds doubt."""
    moves = np.zeros((len(bodies), 2, 6))
    both = step[:, None] * [1, 1j]
    moves[..., :2], moves[..., 2:4] = (
        columns(both),
        columns(1j * bodies["turn_rate"][:, None] * both),
    )
    shift(bodies, moves[:, 0])
    doubt = RECENTRING**2 * moves.swapaxes(1, 2) @ moves
    bodies["covariance"] += doubt
    bodies["covariances"] += doubt[:, None]


def on_wheels(bodies: Records) -> Bools:
    """Which bodies move as one piece, along their length."""
    fast = abs(bodies["velocity"]) > WALKING_SPEED
    return np.asarray(bodies["moving"] & (bodies["vehicle"] | fast))


def rolling(bodies: Records) -> Bools:
    """Which bodies are surely no walkers, so that their range rates show how they turn."""
    fast = abs(bodies["velocity"]) > STRIDE_SPEED
    return np.asarray(bodies["moving"] & (bodies["vehicle"] | fast))


def _as_matrix(factor: Complexes) -> Floats:
    """(..., 2, 2) the matrices that multiply as these complex numbers do."""
    return np.stack([columns(factor), columns(1j * factor)], axis=-1)


def profile(bodies: Records, ego: complex) -> tuple[Complexes, Floats]:
    """Return each body's velocity profile, and its (bodies, 2, 6) Jacobian.

    That is the velocity, relative to the radar, that a point of the body would have at the radar's
    place. Each range rate is its part along the line of sight.
    """
    aside, spin = 1j * bodies["axis"], -1j * bodies["turn_rate"]
    centre = bodies["centre"] - aside * bodies["wander"]
    jacobian = np.zeros((len(bodies), 2, 6))
    jacobian[..., :2], jacobian[..., 2:4] = _as_matrix(spin), np.eye(2)
    jacobian[..., 4], jacobian[..., 5] = columns(-1j * centre), columns(-spin * aside)
    return bodies["velocity"] - ego + spin * centre, jacobian


def limb_variance(bodies: Records) -> Floats:
    speed = np.where(rolling(bodies), PEDAL_SPEED, LIMB_SPEED)
    return np.asarray((bodies["moving"] & ~bodies["vehicle"]) * speed**2)
