"""Clouds of points whose motion is known, made with no ray tracer."""

from dataclasses import dataclass

import numpy as np

from radar_sim_ros.clouds.cloud import from_polar
from radar_sim_ros.processing.cloud import aliased

STEP = 100_000_000
POSTS = np.concatenate([np.arange(4, 200, 3.7) + 9j, np.arange(5, 200, 4.3) - 12j])
CAR = np.array([-2.25 - 0.7j, -2.25, -2.25 + 0.7j, -1.3 + 0.9j, -1.3 - 0.9j, 0.3 - 0.2j, 1.4])
"""Seen from behind."""


@dataclass
class Mover:
    start: complex
    velocity: complex
    shape: np.ndarray = None
    level: float = 40
    turn_rate: float = 0

    def at(self, time):
        """Its place, velocity and heading."""
        turn = np.exp(1j * self.turn_rate * time)
        travel = (turn - 1) / (1j * self.turn_rate) if self.turn_rate else time
        heading = turn * (self.velocity / abs(self.velocity) if self.velocity else 1)
        return self.start + self.velocity * travel, self.velocity * turn, heading

    def turn_rate_at(self, time):
        return self.turn_rate

    def seen_from(self, radar, time):
        """Its place and its velocity over the ground, in the radar's axes."""
        (place, velocity, _), (origin, _, axis) = self.at(time), radar.at(time)
        return (place - origin) / axis, velocity / axis


def cloud(index, radar, movers=(), posts=POSTS, limit=None, seed=0):
    time, rng = index * STEP / 1e9, np.random.default_rng([seed, index])
    places, velocities, levels = [posts], [0 * posts], [np.full(len(posts), 30.0)]
    for mover in movers:
        place, velocity, heading = mover.at(time)
        arms = heading * (np.zeros(1) if mover.shape is None else mover.shape)
        places.append(place + arms)
        velocities.append(velocity + 1j * mover.turn_rate_at(time) * arms)
        levels.append(np.full(len(arms), mover.level))
    origin, own, axis = radar.at(time)
    local = (np.concatenate(places) - origin) / axis
    rate = ((np.concatenate(velocities) - own) / axis * local.conj()).real / abs(local)
    noise = rng.normal(size=(3, len(local))) * [[0.05], [0.005], [0.03]]
    rate = aliased(rate + noise[2], limit) if limit else rate + noise[2]
    polar = abs(local) + noise[0], np.angle(local) + noise[1], 0 * rate
    points = from_polar(*polar, rate, np.concatenate(levels))
    return points[(abs(points["azimuth"]) < 1.1) & (points["range"] < 80)]


class LaneChanger(Mover):
    """Moves 3.5 m to the right, between 2 s and 6 s."""

    def at(self, time):
        phase = np.pi * np.clip((time - 2) / 4, 0, 1)
        velocity = self.velocity - 1.75j * np.pi / 4 * np.sin(phase)
        place = self.start + self.velocity * time - 1.75j * (1 - np.cos(phase))
        return place, velocity, velocity / abs(velocity)


class SuddenTurner(Mover):
    """Goes straight until 0.95 s."""

    def at(self, time):
        turner = Mover(self.start + self.velocity * 0.95, self.velocity)
        turner.turn_rate = self.turn_rate_at(time)
        return turner.at(time - 0.95)

    def turn_rate_at(self, time):
        return self.turn_rate * (time > 0.95)
