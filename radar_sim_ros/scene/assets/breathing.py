"""People who stand or sit still, and whose chests move with their breath and heartbeat."""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.base.settings import Settings
from radar_sim_ros.scene.assets.figure import LOWER_BODY, UPPER_BODY, HumanMesh
from radar_sim_ros.scene.assets.skeleton import SidePose, pose_side
from radar_sim_ros.scene.assets.solids import fit_to_box
from radar_sim_ros.scene.model import Link, PointScatterer, Progress
from radar_sim_ros.scene.motion import State
from radar_sim_ros.scene.point_targets import scatterer_link

STANDING_SIZE = (0.26, 0.54, 1.75)
SEATED_SIZE = (0.74, 0.54, 1.33)
SEATED = pose_side(0.5j, 0.6, stoop=-0.05, arm_swing=0.15, elbow_bend=1.15)
WAIST_HEIGHT, CHEST_HEIGHT = 0.18, 0.38
"""Metres above the hip, on the skeleton."""
CHEST = PointScatterer(-4.0, beamwidth_deg=70)
"""The specular echo of the skin under the clothes: |reflection|^2 pi r1 r2 for a reflection of 0.6
and radii of 0.3 and 1.2 m. The `clothing` material gives only the diffuse echo."""
BACK_SHARE = 0.2
"""The back moves outward by this share of the chest's motion."""


class Breathing(Settings):
    """The motion of the chest. Depths are in metres, from its lowest to its highest."""

    rate_per_min: float = Field(15.0, ge=0, le=200)
    depth: float = Field(0.005, ge=0, le=0.03)
    heart_rate_per_min: float = Field(70.0, ge=0, le=300)
    heart_depth: float = Field(0.0002, ge=0, le=0.005)

    def chest(self, time: float) -> tuple[float, float]:
        """Return the chest's forward displacement and speed. Both are zero at time zero."""
        displacement = speed = 0.0
        for per_minute, depth in (
            (self.rate_per_min, self.depth),
            (self.heart_rate_per_min, self.heart_depth),
        ):
            omega = per_minute * math.pi / 30
            displacement += depth / 2 * (1 - math.cos(omega * time))
            speed += depth / 2 * omega * math.sin(omega * time)
        return displacement, speed


def standing_person(size: Floats, breathing: Breathing | None = None) -> tuple[Link, ...]:
    return _person(pose_side(), size, breathing or Breathing())


def seated_person(size: Floats, breathing: Breathing | None = None) -> tuple[Link, ...]:
    """Return a person as on a chair, with the feet on the ground. There is no chair."""
    return _person(SEATED, size, breathing or Breathing())


def _person(pose: SidePose, size: Floats, breathing: Breathing) -> tuple[Link, ...]:
    figure = HumanMesh(UPPER_BODY + LOWER_BODY)
    posed = figure.posed(pose, pose)
    rest = fit_to_box(posed, size)
    surfaces = figure.surfaces(rest)
    # The torso's vertices come first. Its front moves forward from the waist to the shoulders.
    torso = surfaces[0].vertices
    above_hip = posed[: len(torso), 2] - pose.positions[0].imag
    chest = torso[np.abs(above_hip - CHEST_HEIGHT) < 0.03]
    front, back = chest[chest[:, 0].argmax()], chest[chest[:, 0].argmin()]
    forward = np.interp(torso[:, 0], [back[0], 0.75 * front[0] + 0.25 * back[0]], [-BACK_SHARE, 1])
    swell = np.zeros_like(rest)
    swell[: len(torso), 0] = forward * np.interp(above_hip, [0, 0.15, 0.42, 0.58], [0, 1, 1, 0])

    def breathe(progress: Progress) -> Floats:
        return rest + swell * breathing.chest(progress.time)[0]

    def chest_motion(progress: Progress) -> State:
        displacement, speed = breathing.chest(progress.time)
        return State(np.array([displacement, 0, 0]), velocity=np.array([speed, 0, 0]))

    skin = replace(CHEST, rcs_dbsm=CHEST.rcs_dbsm + 20 * math.log10(size[1] / STANDING_SIZE[1]))
    # On the slope below the chest's foremost point, and just off the mesh, which would shadow it.
    waist = torso[np.abs(above_hip - WAIST_HEIGHT) < 0.03]
    x, y, z = (0.6 * front + 0.4 * waist[waist[:, 0].argmax()]).tolist()
    place = x + 0.002, y, z
    return Link(surfaces, deformation=breathe), scatterer_link([place], [skin], chest_motion)
