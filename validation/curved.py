"""Round meshes, cars and near corners, for which flat facets or a plane wave are not enough."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Floats
from radar_sim_ros.simulator import Simulator
from validation import references
from validation.checks import Check, Curve, MissingData, Reference
from validation.ranges import WAVELENGTH, Keys, at, db, rcs, save_mesh, simulator

DATA = Path(__file__).parents[2] / "shared" / "data"
CARS = {
    "OpenMATERIAL": ("meshes/openmaterial/vehicle_example/vehicle_example.gltf", 0),
    "Gazebo hatchback": ("gazebo/models/hatchback/model.sdf", 0),
    "Gazebo Prius": ("gazebo/models/prius_hybrid/model.sdf", -90),
}
"""Outside files, and the way that each faces in degrees."""
BALL_DISTANCE = 20.0


def strongest(item: Keys, sensor: str, places: Sequence[Floats], height: float = 0) -> Floats:
    """The RCS of the strongest detection in dBsm, as a radar at each place faces the origin."""
    radars = []
    for number, (x, y, z) in enumerate(places):
        pitch, yaw = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(-y, -x)]).tolist()
        placement = {"position": [x, y, z + height], "rpy_deg": [0, pitch, yaw]}
        radars.append({"name": f"radar{number}", "sensor": sensor, **placement})
    sim = Simulator({"objects": [{"name": "target", **item}], "radars": radars})
    return np.array([sim.frame(0, radar["name"]).points["rcs"].max() for radar in radars])


def near_trihedrals() -> list[Check]:
    """From the far field to 7 Fresnel zones along an edge, through the nulls of the integral."""
    curves = []
    for edge, bearing, zones in (
        (0.15, (0, 0), np.array([1, 1.6, 2.2, 2.6, 3, 3.4])),
        (0.3, (25, -8), np.array([1.4, 2.5, 3, 3.4, 3.7, 4.2, 5])),
        (0.6, (-40, 5), np.array([2, 3.3, 4.5, 5.5, 6, 7])),
    ):
        distances = (edge / zones) ** 2 / WAVELENGTH
        target = {"asset": "corner_reflector", "size": [edge] * 3}
        sims = (simulator(target | at(r, *bearing), fov_deg=[180, 90]) for r in distances)
        measured = [rcs(sim, r) for sim, r in zip(sims, distances, strict=True)]
        expected = [references.trihedral_rcs(edge, r, WAVELENGTH) for r in distances]
        curves.append(Curve(f"{edge} m", zones, db(measured), db(expected)))
    return [Check("Near trihedral", "edge, Fresnel zones", "RCS", "dBsm", 1.5, curves)]


def round_meshes() -> list[Check]:
    """Meshes with no material. An ellipsoid's RCS is pi r1 r2 at its specular point."""
    turns = np.arange(5)
    ways = Rotation.from_euler("yz", np.outer(turns, [19, 31]), degrees=True).apply([1, 0, 0])
    shapes = {
        "ball, 20,480 faces": (trimesh.creation.icosphere(5), (0.5, 0.5, 0.5)),
        "ball, 320 faces": (trimesh.creation.icosphere(2), (0.15, 0.15, 0.15)),
        "ball of meridians, 896 faces": (trimesh.creation.uv_sphere(1, [16, 16]), (1, 1, 1)),
        "ellipsoid, 1,280 faces": (trimesh.creation.icosphere(3), (0.6, 0.4, 0.25)),
    }
    curves = []
    with TemporaryDirectory() as folder:
        for number, (label, (ball, axes)) in enumerate(shapes.items()):
            file = save_mesh(Path(folder, f"{number}.obj"), ball.vertices * axes, ball.faces)
            measured = strongest({"mesh": file}, "awr1843", BALL_DISTANCE * ways)
            depth = np.linalg.norm(ways * axes, axis=1)
            expected = np.pi * (np.prod(axes) / depth**2 * (1 - depth / BALL_DISTANCE)) ** 2
            curves.append(Curve(label, 31 * turns, measured, db(expected)))
    return [Check("Round mesh with no material", "yaw, degrees", "RCS", "dBsm", 2, curves)]


def far_cars() -> list[Check]:
    """Imported cars from behind, with no road, in the detections of `long_range`."""
    if not DATA.is_dir():
        raise MissingData(f"the outside cars are absent from {DATA}")
    distances, yaws = np.array([30, 60, 120, 200]), np.array([0.5, 1, 2])
    ahead = [distance * np.array([-1.0, 0, 0]) for distance in distances]
    turned = Rotation.from_euler("z", yaws[:, None], degrees=True).apply(ahead[-1])
    levels, changes = [], []
    for name, (path, nose_deg) in CARS.items():
        car = {"mesh": str(DATA / path), "rpy_deg": [0, 0, -nose_deg]}
        measured = strongest(car, "long_range", [*ahead, *turned], height=0.5)
        straight, yawed = np.split(measured, [len(distances)])
        levels.append(Curve(name, distances, straight, np.full(len(distances), 15)))
        changes.append(Curve(name, yaws, yawed - straight[-1], 0 * yaws))
    title = "Imported car at 200 m, turned"
    return [
        Check("Imported car dead ahead", "range, m", "RCS", "dBsm", 5, levels, Reference.FITTED),
        Check(title, "yaw, degrees", "change", "dB", 4, changes, Reference.ITSELF),
    ]
