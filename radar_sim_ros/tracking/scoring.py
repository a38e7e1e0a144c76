"""How well tracks match a recording's labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from radar_sim_ros.base.arrays import Bools, Floats, Ints, Records
from radar_sim_ros.frame import Frame, Origin
from radar_sim_ros.tracking.description import MOVING_SPEED
from radar_sim_ros.tracking.tracker import Tracks

CUTOFF = 4.0
"""Metres between centres beyond which a track is not an object's."""
CLOSE = 1.0, 0.5
"""In m and m/s."""
CLEAR_VIEW = 0.1
"""The most occlusion of an object in clear view."""


def gospa(truth: Floats, found: Floats, cutoff: float = CUTOFF) -> tuple[float, Ints, Ints]:
    """Return GOSPA with p = 2 and alpha = 2, and the rows of `truth` and `found` that it pairs.

    Its square is the sum of the pairs' squared distances, plus cutoff^2 / 2 for each row left over.
    GOSPA is the generalised optimal sub-pattern assignment metric.
    """
    costs = np.minimum(cdist(truth, found), cutoff) ** 2
    rows, columns = linear_sum_assignment(costs)
    close = costs[rows, columns] < cutoff**2
    rows, columns = rows[close], columns[close]
    left = len(truth) + len(found) - 2 * len(rows)
    return float(np.sqrt(costs[rows, columns].sum() + left * cutoff**2 / 2)), rows, columns


@dataclass
class ObjectScore:
    """One moving object, over the frames in which it is in clear view and has points."""

    frames: int = 0
    ids: Counter[int] = field(default_factory=Counter)
    """The frames that each track had it for."""
    position_errors: list[float] = field(default_factory=list)
    velocity_errors: list[float] = field(default_factory=list)
    nees: list[Floats] = field(default_factory=list)
    """The squared errors of position and of velocity over their covariances, which should be 2."""

    @property
    def close(self) -> int:
        """The frames in which its track is within `CLOSE`."""
        errors = zip(self.position_errors, self.velocity_errors, strict=True)
        return sum(metres <= CLOSE[0] and speed <= CLOSE[1] for metres, speed in errors)


class Score:
    """Compares moving tracks with the moving objects that have points, by their boxes' centres."""

    def __init__(self) -> None:
        self.objects: dict[str, ObjectScore] = defaultdict(ObjectScore)
        self.gospa: list[float] = []
        self.ego_errors: list[float] = []
        self.missed = 0
        self.false: Counter[int] = Counter()
        """For each track, the frames in which it matched no object."""
        self.ghosts: Counter[int] = Counter()
        """Those of them in which the nearest point was a ghost."""

    def add(self, frame: Frame, tracks: Tracks) -> None:
        labels, points, pose = frame.labels, frame.points, frame.pose
        assert labels is not None and points is not None
        own = pose.velocity @ pose.rotation
        ground = (labels["velocity"] + own)[:, :2]
        self.ego_errors.append(abs(tracks.ego.velocity - complex(*own[:2])))
        moves = np.hypot(*ground.T) > MOVING_SPEED
        direct = np.isin(labels["id"], points["object_id"][points["origin"] == Origin.DIRECT])
        labels, ground, direct = labels[moves], ground[moves], direct[moves]
        found = tracks.objects[tracks.objects["moving"]]
        # An object without points need not have a track, but one that coasts with it is not false.
        _, rows, columns = gospa(labels["center"][:, :2], found["position"][:, :2])
        counted: Bools = direct | np.isin(np.arange(len(labels)), rows)
        self.gospa.append(gospa(labels["center"][counted, :2], found["position"][:, :2])[0])
        self.missed += int(counted.sum()) - len(rows)
        self._add_false(np.delete(found, columns), points)
        paired = dict(zip(rows.tolist(), found[columns], strict=True))
        for row in np.flatnonzero(direct & ~(labels["occlusion"] > CLEAR_VIEW)).tolist():
            number = int(labels["id"][row])
            score = self.objects[frame.names.get(number, str(number))]
            score.frames += 1
            if (track := paired.get(row)) is not None:
                score.ids[int(track["id"])] += 1
                offset = track["position"][:2] - labels["center"][row, :2]
                error, covariance = track["ground_velocity"] - ground[row], track["covariance"]
                score.position_errors.append(float(np.hypot(*offset)))
                score.velocity_errors.append(float(np.hypot(*error)))
                parts = (offset, covariance[:2, :2]), (error, covariance[2:, 2:])
                score.nees.append(np.array([e @ np.linalg.solve(c, e) for e, c in parts]))

    def _add_false(self, tracks: Records, points: Records) -> None:
        self.false.update(tracks["id"].tolist())
        if len(points):
            places = np.column_stack([points["x"], points["y"]])
            nearest = cdist(tracks["position"][:, :2], places).argmin(axis=1)
            self.ghosts.update(tracks["id"][points["origin"][nearest] == Origin.MULTIPATH].tolist())

    def __str__(self) -> str:
        frames = max(len(self.gospa), 1)
        width = max(map(len, ["object", *self.objects]))
        titles = "in clear view  tracked  ids  close  m: RMS, worst  m/s         NEES: m, m/s"
        lines = [f"{'object':{width}}  {titles}"]
        for name, item in self.objects.items():
            nees = np.mean(item.nees or [np.full(2, np.nan)], axis=0)
            lines.append(
                f"{name:{width}}  {item.frames:13}  {item.ids.total():7}  {len(item.ids):3}  "
                f"{item.close / max(item.ids.total(), 1):5.0%}  "
                f"{_errors(item.position_errors):13}  {_errors(item.velocity_errors):10}  "
                f"{nees[0]:.1f}, {nees[1]:.1f}"
            )
        return "\n".join(
            [
                *lines,
                f"GOSPA: {sum(self.gospa) / frames:.2f} m a frame, with a cutoff of {CUTOFF:g} m",
                f"Missed objects: {self.missed / frames:.2f} a frame",
                f"False moving tracks: {self.false.total() / frames:.2f} a frame, of which "
                f"{self.ghosts.total() / frames:.2f} on ghosts; {len(self.false)} in all",
                f"The radar's own velocity: {rms(self.ego_errors):.2f} m/s RMS error",
            ]
        )


def _errors(values: Sequence[float]) -> str:
    return f"{rms(values):.2f}, {max(values, default=np.nan):.2f}"


def rms(values: Sequence[float]) -> float:
    return float(np.sqrt(np.mean(np.square(values)))) if values else np.nan
