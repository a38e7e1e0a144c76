"""Move a chosen set of links to an instant: wheels and alike bodies at once, as arrays."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from radar_sim_ros.base.arrays import Floats, Ints
from radar_sim_ros.propagation.geometry.links import Links
from radar_sim_ros.propagation.geometry.poses import wheel_poses
from radar_sim_ros.scene.model import ArrayLink, Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.states import States, rows_of


class Posing:
    """How each of the links moves. It holds until objects are added or removed."""

    def __init__(self, links: Links, slots: Ints) -> None:
        self._links, self._slots, records = links, slots, links.slots.take(slots)
        self._owners = np.array(records["owner"])
        self._rolling = np.flatnonzero(records["wheel"][:, 2])
        self._wheels = np.ascontiguousarray(records["wheel"][self._rolling].T)
        self._jointed = np.flatnonzero(records["jointed"])
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for row in np.flatnonzero(records["deforms"]).tolist():
            link = links.links[slots[row]]
            alike[link if isinstance(link, ArrayLink) else row].append(row)
        self._deforming = [(tuple(slots[own].tolist()), np.array(own)) for own in alike.values()]

    def __call__(self, states: Sequence[State], time: float) -> None:
        """Update the links' poses and shapes, unless another radar has just done the same.

        The links' objects must be posed already.
        """
        links, rows = self._links, self._links.bodies.take(self._owners, axis=0)
        key = self._slots.tobytes(), time, rows.tobytes()
        plain = isinstance(states, States) and not states.whole
        if plain and key == links.posed_for:
            return
        links.posed_for = None
        if len(self._rolling) or len(self._jointed) or self._deforming:
            progress = Progress.of_rows(rows.copy(), time)
            self._move_joints(rows, states, progress)
            self._deform(progress)
        links.poses[self._slots] = rows[:, :6]
        links.posed_for = key if plain else None

    def _move_joints(self, rows: Floats, states: Sequence[State], progress: Progress) -> None:
        if len(rolling := self._rolling):
            rows[rolling] = wheel_poses(rows[rolling], self._wheels, progress.at(rolling))
        if len(jointed := self._jointed):
            slots, owners = self._slots[jointed].tolist(), self._owners[jointed].tolist()
            bodies = {owner: states[owner] for owner in set(owners)}
            each = zip(slots, owners, progress.at(jointed).each(), strict=True)
            rows[jointed] = rows_of([self._links.links[s].state(bodies[i], p) for s, i, p in each])

    def _deform(self, progress: Progress) -> None:
        links, known = self._links, self._links.shapes
        stale, shapes, velocities = {}, [], []
        for slots, rows in self._deforming:
            own = progress.at(rows)
            key = slots, own.time, np.array([own.distance, own.speed, own.curvature]).tobytes()
            if all(slot in known and known[slot][0] == key for slot in slots):
                continue
            shape, velocity = links.links[slots[0]].shapes_and_velocities(own)
            shapes.append(shape)
            velocities.append(velocity)
            for slot, vertices in zip(slots, shape, strict=True):
                known.pop(slot, None)
                stale[slot] = key, vertices.copy()  # A view would keep its whole batch in memory.
        if stale:
            links.store.deform(links.slots["first_vertex"][list(stale)], shapes, velocities)
            known.update(stale)
