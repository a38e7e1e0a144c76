"""From one radar's clouds to tracks: ego motion, association, filtering and new clusters."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.base.arrays import Bools, Complexes, Ints, Records
from radar_sim_ros.tracking.association import associate, merged, on_movers, rigid
from radar_sim_ros.tracking.births import new_bodies
from radar_sim_ros.tracking.bodies import BODY, axes_of, predict, recentre, rolling
from radar_sim_ros.tracking.correction import correct
from radar_sim_ros.tracking.description import SETTLING_HITS, describe, reconsider
from radar_sim_ros.tracking.echoes import Echoes
from radar_sim_ros.tracking.ego_motion import EgoEstimator, EgoMotion
from radar_sim_ros.tracking.ghosts import ghosts, shadowed
from radar_sim_ros.tracking.lanes import Road, in_lanes
from radar_sim_ros.tracking.scan import Scan, columns, dot
from radar_sim_ros.tracking.settings import TrackerSettings
from radar_sim_ros.tracking.surfaces import Surfaces

TRACK = np.dtype(
    [
        ("id", "<i8"),
        ("position", "<f8", 3),
        ("velocity", "<f8", 2),
        ("ground_velocity", "<f8", 2),
        ("size", "<f8", 2),
        ("heading", "<f8"),
        ("turn_rate", "<f8"),
        ("covariance", "<f8", (4, 4)),
        ("moving", "?"),
        ("vehicle", "?"),
        ("point_count", "<i4"),
    ]
)
"""One object in the radar's frame. `position` is its box's centre, at the height of its points, and
`velocity` the rate at which that changes. `covariance` is of x, y and `ground_velocity`."""

MAX_GAP = 2.0
"""After this many seconds without a cloud, tracking starts again."""
STEADY_AXIS = np.cos(0.3)
"""A change of heading with a greater cosine is only a correction."""
FLOOR_RISE = 1.0
"""The dB in a second by which the weakest level seen is forgotten."""
DOUBTFUL_EVIDENCE = 0.25
"""What a frame counts towards confirming a moving track that is faint, or behind something."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """What the tracker knows after one cloud."""

    stamp: int
    ego: EgoMotion
    objects: Records
    """(tracks,) of `TRACK`."""
    still: Bools
    """For each point of the cloud, whether it is of something still that nothing hides."""


class Tracker:
    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self.settings = settings or TrackerSettings()
        self._last_id = 0
        self._stamp: int | None = None
        self._restart()

    def _restart(self) -> None:
        self._bodies, self._estimator, self._ego = np.zeros(0, BODY), EgoEstimator(), EgoMotion()
        self._road, self._surfaces, self._floor = Road(), Surfaces(), np.inf

    def update(self, stamp: int, points: Records, ego: EgoMotion | None = None) -> Tracks:
        """Take a cloud with the fields x, y, z, velocity, and if it has one, level or intensity.

        `stamp` is in nanoseconds, and one that is not later than the last starts a new run.
        Without `ego`, the radar's motion is estimated from the cloud.
        """
        seconds = 0.0 if self._stamp is None else (stamp - self._stamp) / 1e9
        if not 0 < seconds <= MAX_GAP:
            self._restart()
            seconds = 0.0
        scan = Scan.of(points, self.settings, self._floor + FLOOR_RISE * seconds)
        self._stamp, self._floor = stamp, scan.floor
        ego = self._move(scan, seconds, ego)
        still = scan.still(ego.velocity)
        owners, explained = associate(self._bodies, scan, still, ego.velocity)
        self._follow(scan, still, rigid(self._bodies, owners, scan, ego.velocity))
        born = new_bodies(scan, still, ~explained, ego, self._road)
        bodies = np.concatenate([self._surviving(), born])
        self._bodies = merged(bodies, self.settings.vehicle_size[0])
        self._weigh(scan, still)
        objects, unmoved = self._report(), np.zeros(len(points), bool)
        movers = self._bodies[self._bodies["moving"] & (self._bodies["id"] > 0)]
        unmoved[scan.source] = self._surfaces.update(scan, ego, seconds, movers)
        return Tracks(stamp, ego, objects, unmoved)

    def _weigh(self, scan: Scan, still: Bools) -> None:
        """Add this frame to the evidence that each body is real, and that it is a ghost."""
        bodies = self._bodies
        doubt = np.maximum(shadowed(bodies, scan, still), scan.faint(bodies["level"]))
        weight = 1 - (1 - DOUBTFUL_EVIDENCE) * doubt * bodies["moving"]
        bodies["evidence"] += (bodies["unseen"] == 0) * weight
        rate = np.maximum(1 / np.maximum(bodies["hits"] - 1, 1), 0.15) * (bodies["unseen"] == 0)
        like_ghost = ghosts(bodies, scan, still, self._ego.velocity)
        bodies["ghost_share"] += rate * (like_ghost - bodies["ghost_share"])

    def _move(self, scan: Scan, seconds: float, ego: EgoMotion | None) -> EgoMotion:
        """Find the radar's motion, and move the bodies on by theirs and by it."""
        before = self._ego
        if self.settings.stationary:
            ego = EgoMotion()
        elif ego is None:
            covered = on_movers(self._bodies, scan, before.velocity, seconds)
            ego = self._estimator.update(scan, seconds, covered)
            if self._estimator.restarted:
                reconsider(self._bodies, ego.velocity - before.velocity)
                before, self._road = ego, Road()
        else:
            self._estimator.motion = ego  # In case the next cloud comes without one.
        variance = ego.yaw_rate_variance if ego.known else 0.0
        mean = EgoMotion(
            (before.velocity + ego.velocity) / 2, ego.yaw_rate, ego.covariance, variance
        )
        predict(self._bodies, mean, seconds, self.settings)
        self._road.follow(ego, seconds)
        self._ego = ego
        return ego

    def _follow(self, scan: Scan, still: Bools, owners: Ints) -> None:
        """Update the bodies that have points."""
        points = np.flatnonzero(owners >= 0)
        seen, numbers = np.unique(owners[points], return_inverse=True)
        self._bodies["point_count"] = 0
        bodies, echoes = self._bodies[seen], Echoes.of(scan, points, numbers)
        centres = echoes.centres(bodies)
        self._unfold(bodies, echoes, centres[0])
        correct(bodies, echoes, centres, self._ego)
        before = bodies.copy()
        describe(bodies, echoes, still, self._ego.velocity, self._road)
        # A new size moves the centre, and so does a heading that is more than a small correction.
        steady = dot(before["axis"], bodies["axis"]) > STEADY_AXIS
        before["axis"][steady] = bodies["axis"][steady]
        recentre(bodies, echoes.centres(bodies)[0] - echoes.centres(before)[0])
        self._bodies[seen] = bodies

    def _unfold(self, bodies: Records, echoes: Echoes, centres: Complexes) -> None:
        """Correct each new body's aliased range rate by how far its range has really changed."""
        if (limit := self.settings.max_velocity) is None:
            return
        drift = echoes.nearest - bodies["near_range"]
        fold = 2 * limit * bodies["age"]
        # Points come and go on a body, which moves its nearest one by some decimetres.
        young = bodies["moving"] & (bodies["hits"] < SETTLING_HITS) & (fold > 1.0)
        folds = np.rint(drift / fold) * young
        bodies["velocity"] += 2 * limit * folds * centres / abs(centres).clip(1e-6)
        bodies["near_range"] += folds * fold
        bodies["evidence"] *= folds == 0  # Any two stray points fit some fold.
        bodies["centre"] = np.where(folds, centres, bodies["centre"])

    def _surviving(self) -> Records:
        bodies = self._bodies
        # A new track coasts for only a part of the time that it has been seen.
        patience = np.minimum(self.settings.max_coast, (bodies["age"] - bodies["unseen"]) * 0.6)
        # One that was unfolded to a speed at which it looks still would take any still point.
        rate = dot(bodies["velocity"], bodies["centre"]) / abs(bodies["centre"]).clip(1e-6)
        aliased = abs(rate) > (self.settings.max_velocity or np.inf)
        blind = aliased & (bodies["doppler_share"] < 0.6) & (bodies["hits"] < 2 * SETTLING_HITS)
        return bodies[(bodies["unseen"] <= patience) & ~blind]

    def _report(self) -> Records:
        bodies, ego = self._bodies, self._ego
        shown = (bodies["evidence"] >= self.settings.confirm_frames) & (bodies["ghost_share"] < 0.5)
        new = np.flatnonzero(shown & (bodies["id"] == 0))
        bodies["id"][new] = self._last_id + 1 + np.arange(len(new))
        self._last_id += len(new)
        bodies = in_lanes(bodies[shown], self._road)
        bodies["centre"] -= 1j * bodies["axis"] * bodies["wander"]
        tracks = np.zeros(len(bodies), TRACK)
        for name in ("id", "size", "turn_rate", "moving", "vehicle", "point_count"):
            tracks[name] = bodies[name]
        ground = bodies["velocity"] * bodies["moving"]
        tracks["position"] = np.column_stack([columns(bodies["centre"]), bodies["height"]])
        tracks["ground_velocity"] = columns(ground)
        tracks["velocity"] = columns(ground - ego.velocity - 1j * ego.yaw_rate * bodies["centre"])
        tracks["heading"] = np.angle(bodies["axis"])
        tracks["covariance"] = bodies["covariance"][:, :4, :4]
        # The far sides are not seen, so the centre is only as sure as the size. A small fast body
        # may be the near end of a vehicle.
        stds = 0.1 + 0.1 * bodies["size"]
        stds[:, 0] += (rolling(bodies) & ~bodies["vehicle"]) * self.settings.vehicle_size[0] / 4
        doubt = columns(axes_of(bodies) * stds)
        tracks["covariance"][:, :2, :2] += doubt.swapaxes(1, 2) @ doubt
        return tracks
