"""The radar's own motion over the ground, from its still points."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from radar_sim_ros.base.arrays import Bools, Complexes, Floats
from radar_sim_ros.clouds.motion import velocity_proposals
from radar_sim_ros.tracking.scan import Scan, columns, dot
from radar_sim_ros.tracking.scenery import scenery

ACCELERATION_STD = np.array([3.0, 0.7])
"""Along the direction of travel, and across it."""
YAW_ACCELERATION_STDS, YAW_SHARES = np.array([0.08, 0.6]), np.array([0.9, 0.1])
"""As the radar holds its course and as it steers, and how often it does each."""
TRAVELLING, STANDING = 1.0, 0.08
"""The speed above which the direction of travel is known, and that below which the radar stands."""
UNKNOWN_SPEED, UNKNOWN_YAW_RATE = 20.0, 0.5
"""The standard deviations of a motion that has not been measured."""
PAIRS, VOTERS = 48, 192
CELL = 3.0
"""The points in a square of this many metres share one vote, so that a bus cannot win."""
LEAST_THINGS = 2, 3, 5
"""How many things must agree that the radar stands, moves, or moves at an aliased speed."""
MERITS = np.array([2.0, 1.0, 0.85])
"""What a vote for each is worth. Some fast velocity always fits by chance, but rest seldom does."""
IN_PLACE = 0.4
"""Range rates alone may not tell two aliased speeds apart, but places that agree this well do."""
LOST_SECONDS = 0.15, 0.45
"""How long the still points must agree on another velocity: with no estimate yet, and with one."""
INDEPENDENT_POINTS = 12
"""More points than this add no certainty, since their errors are partly shared."""
MAX_YAW_RATE, YAW_SECONDS = 2.0, 3.0
LEAST_LANDMARKS = 3.0
MOVING_ODDS, STANDING_ODDS, TURNING_STD = 0.1, 10.0, 0.2
"""The odds that a radar does not turn at all, as it moves and as it stands, and else how fast."""


@dataclass(frozen=True, eq=False)
class EgoMotion:
    """In the radar's own axes."""

    velocity: complex = 0j
    """x + jy, in m/s."""
    yaw_rate: float = 0.0
    covariance: Floats = field(default_factory=lambda: np.zeros((2, 2)))
    """Of the velocity."""
    yaw_rate_variance: float = 0.0
    known: bool = True
    """False while there is too little scenery to tell. The radar is then taken to stand."""

    def carried(self, places: Complexes, seconds: float) -> Complexes:
        """Where still places appear after this motion."""
        half = np.exp(-0.5j * self.yaw_rate * seconds)
        return np.asarray((places * half - self.velocity * seconds) * half)


UNKNOWN = EgoMotion(0j, 0.0, UNKNOWN_SPEED**2 * np.eye(2), UNKNOWN_YAW_RATE**2, known=False)


class EgoEstimator:
    """A Kalman filter of the velocity, from range rates, and one of the yaw rate, from azimuths.

    A still point in the direction u has the range rate -u . v, which says nothing of the yaw rate.
    That comes from how far the still points have turned since the last cloud.
    """

    def __init__(self) -> None:
        self.motion = UNKNOWN
        self.restarted = False
        """Whether the last estimate broke with the one before."""
        self._last_cloud = KDTree(np.empty((0, 2)))
        self._lost = 0.0
        self._course: complex | None = None
        self._landmarks: Complexes = np.empty(0, complex)

    def update(self, scan: Scan, seconds: float, on_movers: Bools) -> EgoMotion:
        """`on_movers` marks the points at the places of objects that are known to move."""
        before = self.motion
        push = self._course * ACCELERATION_STD if self._course else ACCELERATION_STD[0]
        change = columns(push * np.array([1, 1j]) * seconds)
        prior: Floats = before.covariance + change.T @ change
        _, cell, counts = np.unique(np.round(scan.place / CELL), False, True, True)
        shares = 1 / counts[cell]
        start, self.restarted = self._best_proposal(scan, shares, on_movers, prior, seconds)
        self._last_cloud = KDTree(columns(scan.place))
        if self.restarted:
            before, prior = EgoMotion(start), UNKNOWN.covariance
        elif not before.known:
            return before
        usable = ~on_movers | self.restarted
        velocity, covariance = _refined(scan, usable, start, before.velocity, prior)
        leaving = not before.velocity and abs(velocity) >= STANDING
        # It may be only that the car ahead pulls away, or that a bus passes.
        if held := leaving and scenery(scan, velocity, usable)[1] < LEAST_THINGS[1]:
            velocity = 0j
        if abs(velocity) > TRAVELLING:
            self._course = velocity / abs(velocity)
        elif abs(velocity) < STANDING:  # It may then have no still point in view for a long time.
            velocity, covariance = 0j, (STANDING / 3) ** 2 * np.eye(2)
        still = scan.still(velocity) & usable
        yaw_rate, variance = self._yaw(scan, still, shares, velocity, seconds)
        self._landmarks = scan.place[still]
        self.motion = EgoMotion(velocity, yaw_rate, covariance, variance)
        odds = MOVING_ODDS if velocity else STANDING_ODDS
        yaw_rate, variance = _believed(yaw_rate, variance, odds)
        return EgoMotion(velocity, yaw_rate, covariance, variance, known=not held)

    def _best_proposal(
        self, scan: Scan, shares: Floats, on_movers: Bools, prior: Floats, seconds: float
    ) -> tuple[complex, bool]:
        """Return the velocity that most points agree with, and whether it ignores the last one."""
        last = self.motion.velocity
        if not len(scan):
            return last, False
        rng, limit = np.random.default_rng(0), scan.settings.max_velocity
        voters = rng.permutation(len(scan))[:VOTERS]
        pairs = rng.choice(len(scan), (PAIRS, 2), p=shares / shares.sum())
        found = velocity_proposals(-columns(scan.sight), scan.rate, pairs, limit)
        # A change of speed alone needs no pair.
        steps = np.linspace(-3, 3, 24) * np.sqrt(prior.trace()) * (self._course or 1)
        proposals = np.concatenate([found @ [1, 1j], last + steps, [last]]).astype(complex)
        left = scan.folded(scan.rate[voters] + dot(scan.sight[voters], proposals[:, None]))
        # One width for all, or the fastest proposal would get the most votes.
        width = min(3 * scan.settings.velocity_std, (limit or np.inf) / 4)
        weights = shares[voters] * len(scan) / len(voters)
        agreement = np.maximum(1 - (left / width) ** 2, 0) * weights
        votes, speeds = agreement.sum(axis=1), abs(proposals)
        change = columns(proposals - last)
        surprise = ((change @ np.linalg.inv(prior)) * change).sum(axis=1)
        likely = agreement @ ~on_movers[voters] - 0.1 * surprise
        near = int(np.argmax(np.where(surprise < 16, likely, -np.inf)))
        kinds = (speeds >= STANDING).astype(int) + (speeds > (limit or np.inf))
        merit = votes * MERITS[kinds] - 0.01 * speeds
        rivals = [int(np.argmax(np.where(kinds == k, merit, -np.inf))) for k in np.unique(kinds)]

        if self.motion.known:  # Usually nothing else has the votes, or it is the same velocity.
            rivals = [k for k in rivals if surprise[k] >= 16 and votes[k] > votes[near] / 10]
        if not rivals:
            self._lost = max(self._lost - seconds, 0)
            return complex(proposals[near]), False
        stayed, clear, things = {}, {}, {}
        for k in {near, *rivals}:
            stayed[k] = self._share_in_place(
                scan.place[voters], agreement[k], proposals[k], seconds
            )
            fixed, things[k] = scenery(scan, proposals[k])
            clear[k] = agreement[k] @ fixed[voters]
        best = max({near, *rivals}, key=lambda k: MERITS[kinds[k]] * clear[k] * (0.2 + stayed[k]))
        stands = kinds[best] == 0
        convincing = things[best] >= LEAST_THINGS[kinds[best]]
        convincing &= stands or votes[best] >= max(0.2 * weights.sum(), 0.6 * votes.max())
        if convincing and self.motion.known:
            shared = np.minimum(agreement[near], agreement[best]).sum()
            refuted = shared > votes[best] / 2 and stayed[best] > 2 * stayed[near] + 0.2
            # No amount of traffic moves a radar whose own scenery is still in view.
            anchored = not last and things[near] >= LEAST_THINGS[0] and shared < votes[near] / 2
            convincing = refuted or (clear[best] > 3 * clear[near] and not anchored)
        self._lost = self._lost + seconds if convincing else max(self._lost - seconds, 0)
        at_once = not self.motion.known and (stands or not self._last_cloud.n)
        if convincing and (at_once or self._lost > LOST_SECONDS[self.motion.known]):
            self._lost = 0.0
            return complex(proposals[best]), True
        return complex(proposals[near]), False

    def _share_in_place(
        self, places: Complexes, weights: Floats, velocity: complex, seconds: float
    ) -> float:
        """The share of points that the last cloud also had, if the radar has this velocity."""
        distance, _ = self._last_cloud.query(columns(places + velocity * seconds))
        return float(weights @ (distance < IN_PLACE) / max(weights.sum(), 1e-9))

    def _yaw(
        self, scan: Scan, still: Bools, shares: Floats, velocity: complex, seconds: float
    ) -> tuple[float, float]:
        before, decay = UNKNOWN if self.restarted else self.motion, np.exp(-seconds / YAW_SECONDS)
        rate = float(before.yaw_rate * decay)
        variances = before.yaw_rate_variance * decay**2 + (YAW_ACCELERATION_STDS * seconds) ** 2
        variance = float(YAW_SHARES @ variances)
        if self.restarted or not len(self._landmarks):
            return rate, variance
        moved = EgoMotion((velocity + before.velocity) / 2, rate).carried(self._landmarks, seconds)
        scale = 2 * scan.settings.range_std, MAX_YAW_RATE * seconds

        def polar(places: Complexes) -> Floats:
            return np.column_stack([abs(places), np.angle(places)]) / scale

        points = np.flatnonzero(still)
        distance, nearest = KDTree(polar(moved)).query(polar(scan.place[points]), 1, 0, 2, 1.0)
        points, nearest = points[np.isfinite(distance)], nearest[np.isfinite(distance)]
        # To the side, the place of a wall's echo slides along with the radar.
        weights = shares[points] * (1 - dot(scan.sight[points], 1j) ** 2)
        if weights.sum() < LEAST_LANDMARKS:
            return rate, variance
        errors = np.angle(moved[nearest] / scan.place[points]) / seconds
        count = min(weights.sum(), INDEPENDENT_POINTS)
        weights = weights / scan.blur[points] ** 2
        error = _median(errors, weights)
        least = 0.3 * scan.azimuth_std[points].min() / seconds
        spread = max(1.5 * _median(abs(errors - error), weights), least)
        # 1.57 is the variance of a median, over that of a mean.
        totals = variances + 1.57 * spread**2 / count
        shares = softmax(np.log(YAW_SHARES) - (error**2 / totals + np.log(totals)) / 2)
        gains = variances / totals
        gain = shares @ gains
        variances = (1 - gains) * variances + ((gains - gain) * error) ** 2
        return float(rate + gain * error), float(shares @ variances)


def _believed(rate: float, variance: float, straight_odds: float) -> tuple[float, float]:
    """Few landmarks give a yaw rate that is mostly error, so it must stand out to be believed."""
    odds = straight_odds * TURNING_STD / np.sqrt(variance) * np.exp(-(rate**2) / (2 * variance))
    turning = float(1 / (1 + odds))
    return turning * rate, turning * (variance + (1 - turning) * rate**2)


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(weights.sum() / 2, below, values[order]))


def _refined(
    scan: Scan, usable: Bools, start: complex, last: complex, prior: Floats
) -> tuple[complex, Floats]:
    """Fit the velocity to the points that agree with `start`, and to the last estimate."""
    velocity, rows, known = start, -columns(scan.sight), np.linalg.inv(prior)
    for _ in range(3):
        left, variance = scan.ground_rate(velocity), scan.rate_variance(velocity, slice(None))
        agreement = np.maximum(1 - left**2 / (9 * variance), 0) ** 2 * usable
        weights = agreement / variance / max(agreement.sum() / INDEPENDENT_POINTS, 1)
        covariance = np.linalg.inv(known + rows.T * weights @ rows)
        pull = rows.T @ (weights * left) + known @ columns(np.asarray(last - velocity))
        velocity += complex(*covariance @ pull)
    return velocity, covariance
