"""The state of every track, and its extended Kalman filter.

A body is a box that moves at a steady speed and turn rate. Its state is the centre's x and y in the
radar's frame, the velocity over the ground in the radar's axes, the turn rate, and the wander:
how far to the side of the true centre its echoes put it. `centre` includes the wander.
"""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Floats, Ints, Records
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.scan import Scan, columns, dot, least_in_each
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
TURN_STD, TURN_SECONDS = 0.35, 2.0
"""Turn rates in rad/s have this standard deviation, and last about this long."""
TURN_SPEED = 6.0
"""Above this speed, turns are gentler."""
MEAN_SECONDS = 0.4
WANDER_STD, WANDER_SECONDS = 0.35, 1.5
"""The strongest echo of a vehicle moves this many metres over its width, in about this time."""
LEAST_JITTER, MOST_JITTER = 0.1, 6.0
JITTER_RISE, JITTER_FALL = 0.4, 0.12
WALKING_SPEED = 2.0
LIMB_SPEED = 0.35
"""The spread of range rates on a body that is not a vehicle, in m/s."""
EDGE_STD = 0.15
END_ON = 0.9
"""The least cosine between a body's axis and the line of sight at which it is seen end on."""
GRAZING = 0.1
"""A side that is seen at less than this angle gives few points."""
INDEPENDENT_POINTS = 6
WEAKER_DB = 25.0
"""A point's azimuth error grows by its usual size for each such step below a body's strongest."""


def axes_of(bodies: Records) -> Complexes:
    """(bodies, 2) the unit vectors along and across."""
    return np.asarray(bodies["axis"][:, None] * [1, 1j])


def variance_along(covariance: Floats, axes: Complexes) -> Floats:
    """(n, axes) from (n, 2, 2) covariances and (n, axes) unit vectors."""
    vectors = columns(axes)
    return np.asarray(((vectors @ covariance) * vectors).sum(axis=-1))


def place_variance(scan: Scan, points: Ints, axes: Complexes, scale: Floats | float = 1) -> Floats:
    """(points, 2) the variance of each point's place along its two axes."""
    place = scan.place[points, None]
    across = dot(1j * place, axes) * (scan.azimuth_std[points] * scale)[:, None]
    return (dot(place / abs(place), axes) * scan.settings.range_std) ** 2 + across**2


def predict(bodies: Records, ego: EgoMotion, seconds: float, settings: TrackerSettings) -> None:
    turn = np.exp(1j * bodies["turn_rate"] * seconds)
    own_turn = np.exp(-1j * ego.yaw_rate * seconds)
    velocity, decay = bodies["velocity"].copy(), np.exp(-seconds / TURN_SECONDS)
    sight = bodies["centre"] / abs(bodies["centre"]).clip(1e-6)
    bodies["near_range"] += dot(velocity - ego.velocity, sight) * seconds
    bodies["centre"] = ego.carried(bodies["centre"] + velocity * (1 + turn) / 2 * seconds, seconds)
    bodies["velocity"] *= turn * own_turn
    bodies["mean_velocity"] *= own_turn
    bodies["mean_velocity"] += (bodies["velocity"] - bodies["mean_velocity"]) * (
        1 - np.exp(-seconds / MEAN_SECONDS)
    )
    bodies["axis"] *= np.where(bodies["moving"], turn * own_turn, own_turn)
    bodies["turn_rate"] *= decay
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
    jacobian[:, 4, 4] = decay
    jacobian[:, :2, 5], jacobian[:, 5, 5] = columns((fading - 1) * aside), fading
    # A vehicle moves sideways only by turning.
    push = settings.acceleration_std * axes_of(bodies)
    push *= np.where(on_wheels(bodies)[:, None], [1, 0.3], 0.6)
    noise = np.zeros((len(bodies), 5, 6))
    noise[:, :2, :2], noise[:, :2, 2:4] = columns(push) * seconds**2 / 2, columns(push) * seconds
    noise[:, 2, 4] = turn_std(bodies) * np.sqrt(1 - decay**2)
    noise[:, 3, :2] = columns(1j * bodies["centre"]) * seconds * np.sqrt(ego.yaw_rate_variance)
    noise[:, 4, 5] = wander_std(bodies) * np.sqrt(1 - fading**2)
    noise[:, 4, :2] = columns(aside * noise[:, 4, 5])
    spread = jacobian @ bodies["covariance"] @ jacobian.swapaxes(1, 2)
    bodies["covariance"] = spread + noise.swapaxes(1, 2) @ noise


def turn_std(bodies: Records) -> Floats:
    usual = TURN_STD * (TURN_SPEED / abs(bodies["velocity"]).clip(TURN_SPEED)) ** 1.5
    return np.where(on_wheels(bodies), usual, 0.02)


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


def on_wheels(bodies: Records) -> Bools:
    """Which bodies move as one piece, along their length."""
    fast = abs(bodies["velocity"]) > WALKING_SPEED
    return np.asarray(bodies["moving"] & (bodies["vehicle"] | fast))


def _as_matrix(factor: Complexes) -> Floats:
    """(..., 2, 2) the matrices that multiply as these complex numbers do."""
    return np.stack([columns(factor), columns(1j * factor)], axis=-1)


def range_rate_errors(
    bodies: Records, owners: Ints, scan: Scan, points: Ints, ego: complex
) -> tuple[Floats, Floats, Floats]:
    """Return each point's range rate less its owner's there, the Jacobian, and the variance."""
    arm = 1j * (scan.place[points] - bodies["centre"][owners])
    sight, turn_rate = scan.sight[points], bodies["turn_rate"][owners]
    relative = bodies["velocity"][owners] - ego
    rows = np.zeros((len(points), 6))
    rows[:, 2:4], rows[:, 4] = columns(sight), dot(sight, arm)
    errors = scan.folded(scan.rate[points] - dot(sight, relative + turn_rate * arm))
    variance = scan.rate_variance(relative - 1j * turn_rate * bodies["centre"][owners], points)
    limbs = (bodies["moving"] & ~bodies["vehicle"])[owners]
    return errors, rows, variance + limbs * LIMB_SPEED**2


@dataclass(frozen=True, eq=False)
class Echoes:
    """The points of some bodies. Each body has at least one."""

    scan: Scan
    points: Ints
    owners: Ints
    strongest: Floats
    """(bodies,) dB."""

    @classmethod
    def of(cls, scan: Scan, points: Ints, owners: Ints) -> "Echoes":
        levels = scan.level[points]
        return cls(scan, points, owners, levels[least_in_each(owners, -levels)])

    @property
    def doubt(self) -> Floats:
        """(points,) how many times the error of its body's strongest point each one has."""
        return 1 + (self.strongest[self.owners] - self.scan.level[self.points]) / WEAKER_DB

    def total(self, values: Floats) -> Floats:
        sums = np.zeros((len(self.strongest), *values.shape[1:]))
        np.add.at(sums, self.owners, values)
        return sums

    def mean(self, values: Floats) -> Floats:
        weights = self.doubt**-2
        return self.total(weights * values) / self.total(weights)

    def ends(self, axes: Complexes) -> tuple[Floats, Floats]:
        """(2, bodies, 2) where the points begin and end along each axis, and the variance of it.

        An end is the point that is surest to lie far out, so that a stray weak one is not taken.
        """
        own = axes[self.owners]
        along = dot(self.scan.place[self.points, None], own)
        variance = place_variance(self.scan, self.points, own, self.doubt)
        margin = 1.5 * np.sqrt(variance)
        chosen = np.array(
            [
                [least_in_each(self.owners, sign * along[:, k] + margin[:, k]) for k in (0, 1)]
                for sign in (1, -1)
            ]
        ).swapaxes(1, 2)
        return along[chosen, [0, 1]], variance[chosen, [0, 1]]

    def extent(self, axes: Complexes) -> Floats:
        (low, high), variance = self.ends(axes)
        return np.asarray((high - low - 0.5 * np.sqrt(variance.sum(axis=0))).clip(0))

    def centres(self, bodies: Records) -> tuple[Complexes, Floats]:
        """Return the centres that these points imply, and (bodies, 2) variances along the axes.

        A side that faces the radar is half a size from the centre. Otherwise the centre is
        somewhere about the middle of the points.
        """
        axes, half = axes_of(bodies), bodies["size"] / 2
        (low, high), variance = self.ends(axes)
        middle = (low + high) / 2
        ahead = middle > 0
        by_side = np.where(ahead, low + half, high - half)
        gap = np.where(ahead, low, -high)
        facing = (gap / np.hypot(*middle.T).clip(1e-6)[:, None] / GRAZING).clip(0, 1)
        unseen = (half - (high - low) / 2).clip(0)
        of_side = np.where(ahead, *variance) + (0.1 * unseen) ** 2
        of_middle = variance.mean(axis=0) + unseen**2 / 3
        middle[:, 1], of_middle[:, 1] = self._centre_line(bodies)
        centre = ((facing * by_side + (1 - facing) * middle) * axes).sum(axis=1)
        return centre, facing * of_side + (1 - facing) * of_middle + EDGE_STD**2

    def _centre_line(self, bodies: Records) -> tuple[Floats, Floats]:
        """Where the points lie across each body, and the variance of it.

        A rail beside a car can pull its strongest point a metre or two aside, so points outside the
        box count less, whatever their level.
        """
        across = 1j * bodies["axis"][self.owners]
        places = dot(self.scan.place[self.points], across)
        half = bodies["size"][:, 1] / 2
        variance = place_variance(self.scan, self.points, across[:, None])[:, 0]
        variance = variance + half[self.owners] ** 2 / 3
        unsure = variance_along(bodies["covariance"][:, :2, :2], 1j * bodies["axis"][:, None])[:, 0]
        offsets = places - dot(bodies["centre"][self.owners], across)
        surprise = offsets**2 / (variance + unsure[self.owners])
        weights = 1 / (variance * (1 + surprise / 2) ** 2)
        total = self.total(weights)
        return self.total(weights * places) / total, np.maximum(1 / total, half**2 / 6)


def correct(
    bodies: Records, echoes: Echoes, centres: tuple[Complexes, Floats], ego: complex
) -> None:
    """Update with the centres and each point's range rate. Outliers, such as wheels, count less."""
    axes, prior = axes_of(bodies), bodies["covariance"]
    offsets = dot((centres[0] - bodies["centre"])[:, None], axes)
    # Beside a rail, echoes jump from frame to frame. Steady ones show a change of lane sooner.
    jump = (offsets[:, 1] - bodies["left_over"]) ** 2 / (2 * centres[1][:, 1])
    change = np.minimum(LEAST_JITTER + 2 * jump, MOST_JITTER) - bodies["jitter"]
    rate = np.where(change > 0, JITTER_RISE, JITTER_FALL) * on_wheels(bodies) * (bodies["hits"] > 0)
    bodies["jitter"] += rate * change
    noise = centres[1] * np.column_stack([np.ones(len(bodies)), bodies["jitter"]])
    surprise = offsets**2 / (noise + variance_along(prior[:, :2, :2], axes))
    place_weights = 1 / (noise * np.maximum(surprise / 4, 1))
    place_rows = np.concatenate([columns(axes), np.zeros((len(bodies), 2, 4))], axis=2)
    weighted = place_rows.swapaxes(1, 2) * place_weights[:, None]
    known, pull = np.linalg.inv(prior) + weighted @ place_rows, weighted @ offsets[..., None]

    owners = echoes.owners
    errors, rows, variance = range_rate_errors(bodies, owners, echoes.scan, echoes.points, ego)
    # Seen end on, all of a body has nearly one range rate, so a weak point may differ no more.
    widening = np.where(aspect(bodies)[owners] > END_ON, 1, echoes.doubt**2)
    variance = variance * widening
    shared = np.maximum(np.bincount(owners) / INDEPENDENT_POINTS, 1)[owners]
    shared = shared * echoes.doubt**2 / widening
    outer = rows[:, :, None] * rows[:, None]
    left, expected = errors, variance + (outer * prior[owners]).sum(axis=(1, 2))
    for _ in range(3):
        weights = 1 / (variance * shared * (1 + left**2 / (4 * expected)) ** 2)
        covariance = np.linalg.inv(known + echoes.total(outer * weights[:, None, None]))
        step = (covariance @ (pull + echoes.total(rows * (weights * errors)[:, None])[..., None]))[
            ..., 0
        ]
        left, expected = errors - (rows * step[owners]).sum(axis=1), variance
    shift(bodies, step)
    bodies["left_over"] = dot(centres[0] - bodies["centre"], axes[:, 1])
    bodies["covariance"] = (covariance + covariance.swapaxes(1, 2)) / 2
