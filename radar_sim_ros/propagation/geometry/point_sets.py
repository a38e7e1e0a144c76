"""The point scatterers of a scene's links, as rows that the solver uploads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radar_sim_ros.base.arrays import Floats, Records
from radar_sim_ros.propagation.geometry.mesh import PreparedMesh
from radar_sim_ros.scene.model import AspectTable, Link

POINT = np.dtype(
    [
        ("slot", int),
        ("owner", int),
        ("face", int),
        ("amplitude", complex),
        ("lobe", float, 3),
        ("swerling", int),
        ("stated", bool),
    ]
)
"""One scatterer. `amplitude` is sqrt(RCS / (4 pi)). Towards a unit vector u in the link's frame, it
is multiplied by exp(lobe . u - |lobe|)."""


@dataclass(frozen=True, eq=False)
class PointSet:
    rows: Records
    """`POINT` records."""
    aspects: Sequence[AspectTable]
    """Each row's table over aspect, which may be empty."""

    @classmethod
    def of(
        cls, link: Link, mesh: PreparedMesh, slot: int, owner: int, first_face: int
    ) -> "PointSet":
        points, rows = link.scatterers, np.zeros(len(link.scatterers), POINT)
        # Preparing a mesh reorders its faces, so look for the face at each scatterer's place.
        places = link.vertices[link.triangles[: len(points)]].mean(axis=1)
        rows["face"] = first_face + KDTree(mesh.vertices[mesh.faces].mean(axis=1)).query(places)[1]
        rows["slot"], rows["owner"] = slot, owner
        rows["amplitude"] = [(10 ** (p.rcs_dbsm / 10) / (4 * np.pi)) ** 0.5 for p in points]
        rows["lobe"] = [_lobe(np.array(p.axis, float), p.beamwidth_deg) for p in points]
        rows["swerling"], rows["stated"] = [p.swerling for p in points], [p.stated for p in points]
        return cls(rows, [point.aspects for point in points])

    def stated(self) -> "PointSet":
        """Return only the scenario's targets of a stated RCS."""
        kept = np.flatnonzero(self.rows["stated"])
        return PointSet(self.rows[kept], [self.aspects[n] for n in kept.tolist()])

    @classmethod
    def joined(cls, parts: Sequence["PointSet"]) -> "PointSet":
        # Joining bytes is several times quicker than joining records.
        rows = np.frombuffer(bytearray().join(part.rows.tobytes() for part in parts), POINT)
        return cls(rows, [table for part in parts for table in part.aspects])


def _lobe(axis: Floats, beamwidth_deg: float | None) -> Floats:
    if beamwidth_deg is None:
        return np.zeros(3)
    sharpness = np.log(2) / 2 / (1 - np.cos(np.radians(beamwidth_deg) / 2))
    return np.asarray(sharpness * axis / np.linalg.norm(axis))
