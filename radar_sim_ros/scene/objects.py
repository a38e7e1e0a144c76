"""The scenario's description of one object."""

import cmath
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, InstanceOf, ValidationInfo, field_validator, model_validator
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.settings import folder_of, unknown
from radar_sim_ros.base.user_files import is_file, path_in
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.assets.breathing import Breathing
from radar_sim_ros.scene.classes import labelled_class
from radar_sim_ros.scene.importers import RIGS
from radar_sim_ros.scene.importers.opendrive import MAP_SUFFIX, read_network
from radar_sim_ros.scene.importers.opendrive.network import Network
from radar_sim_ros.scene.importers.opendrive.roadside import roadside_of
from radar_sim_ros.scene.importers.playback import Animation
from radar_sim_ros.scene.importers.sionna_xml import SIONNA_PREFIX, bundled_scene
from radar_sim_ros.scene.indoor.room import Room
from radar_sim_ros.scene.indoor.warehouse import Warehouse
from radar_sim_ros.scene.model import CLASSES, AspectTable, Model
from radar_sim_ros.scene.motion import MAX_SPEED, State
from radar_sim_ros.scene.placement import Placement, Seconds
from radar_sim_ros.scene.point_targets import stated_rcs
from radar_sim_ros.scene.road.kinds import Roadside
from radar_sim_ros.scene.road.lanes import LanePlace
from radar_sim_ros.scene.road.layout import Road
from radar_sim_ros.scene.scenery.pieces import Piece

MAX_SIZE = 1e5
Length = Annotated[float, Field(gt=0, le=MAX_SIZE)]
Extent = Annotated[float, Field(ge=0, le=MAX_SIZE)]
DESCRIPTION_SUFFIXES = (".sdf", ".world", ".urdf", ".xacro", ".config")
ASSET_KEYS = tuple(dict.fromkeys(key for asset in ASSETS.values() for key in asset.keys))
LAYOUTS = ("road", "room", "warehouse")
LAYOUT_KEYS = {"name", "position", "rpy_deg", "material", "category", "appear", "vanish"}


class SceneObject(Placement):
    """A mesh file, an asset, a generated layout or a point target, with materials and a pose."""

    mesh: Path | None = None
    asset: str | None = None
    road: Road | None = None
    room: Room | None = None
    warehouse: Warehouse | None = None
    roadside: Roadside | None = None
    seed: int = Field(default=0, ge=0)
    """These two generate a roadside for an OpenDRIVE map."""
    rcs_dbsm: float | AspectTable | None = None
    """The RCS of a point target: a number, rows of [aspect_deg, rcs_dbsm], or a CSV file."""
    lane: LanePlace | None = None
    """A place on a road. `position` and `rpy_deg` are then an offset from it."""
    speed: float | None = Field(None, ge=0, le=MAX_SPEED)
    """m/s along the lane."""
    swerling: Literal[0, 1, 2, 3, 4] = 0
    size: tuple[Extent, Extent, Extent] | None = None
    """The box, in metres along x, y and z, that an asset is built to fill."""
    scale: Length = 1.0
    breathing: Breathing | None = None
    """How the chest of a standing or seated person moves."""
    rotor_rpm: float | None = Field(None, ge=0, le=1e5)
    """The mean rate of a quadcopter's rotors."""
    animation: Animation = Animation()
    """How the clips in a mesh file play."""
    material: str | None = None
    """The material of the whole object."""
    parts: dict[str, str] = Field(default_factory=dict)
    """Materials by part name or shell-style pattern; these win over `material`."""
    category: str | None = Field(None, alias="class")
    """The class in labels, if not the asset's own."""
    exclude: tuple[str, ...] = ()
    """Names or patterns of the models, links and visuals of an SDF or URDF file to leave out."""
    classes: dict[str, str] = Field(default_factory=dict)
    """Classes by the names or patterns of such a file's models; these win over `class`."""
    static: bool | None = None
    """Whether such a file's models ignore TF. By default, the file decides."""
    appear: Seconds | None = None
    vanish: Seconds | None = None
    """The object, and all that is mounted on it, exists from `appear` until before `vanish`."""

    @field_validator("mesh")
    @classmethod
    def _resolve_mesh_path(cls, mesh: Path | None, info: ValidationInfo) -> Path | None:
        if mesh is None:
            return None
        if str(mesh).startswith(SIONNA_PREFIX):
            return bundled_scene(str(mesh).removeprefix(SIONNA_PREFIX))
        path = path_in(folder_of(info), mesh).absolute()
        if not any(map(is_file, (path, path / "model.config", path / "model.sdf"))):
            raise ValueError(f"there is no file '{mesh}' (looked for {path})")
        return path

    @field_validator("rcs_dbsm", mode="before")
    @classmethod
    def _number_rows_or_file(cls, given: Any, info: ValidationInfo) -> Any:
        return None if given is None else stated_rcs(given, folder_of(info))

    @field_validator("exclude", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("category", "classes")
    @classmethod
    def _known_class(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {pattern: _class_for(label) for pattern, label in given.items()}
        return None if given is None else _class_for(given)

    @property
    def describes_bodies(self) -> bool:
        """Whether `mesh` is an SDF or URDF file, or a Gazebo model's folder."""
        return bool(
            self.mesh and (self.mesh.suffix.lower() in DESCRIPTION_SUFFIXES or self.mesh.is_dir())
        )

    @model_validator(mode="after")
    def _check_sdf_only_keys(self) -> "SceneObject":
        for key in ("exclude", "classes", "static"):
            if key in self.model_fields_set and not self.describes_bodies:
                raise ValueError(f"'{self.name}': {key} is for SDF and URDF files")
        return self

    @property
    def is_map(self) -> bool:
        return bool(self.mesh and self.mesh.suffix.lower() == MAP_SUFFIX)

    @property
    def has_lanes(self) -> bool:
        return bool(self.road) or self.is_map

    def network(self) -> Network:
        """Return the roads of an object that `is_map`."""
        assert self.mesh
        try:
            return read_network(self.mesh)
        except UserError as error:
            raise ValueError(f"'{self.name}': mesh: {self.mesh}: {error}") from None

    @model_validator(mode="after")
    def _check_map_keys(self) -> "SceneObject":
        if self.roadside and not self.is_map:
            raise ValueError(
                f"'{self.name}': roadside is for an OpenDRIVE map, or goes inside road"
            )
        if self.seed and not self.roadside:
            raise ValueError(f"'{self.name}': seed is for the roadside of an OpenDRIVE map")
        if self.roadside and (self.moved or self.lane or self.scale != 1 or any(self.rpy_deg[:2])):
            raise ValueError(
                f"'{self.name}': a map with a roadside must be at rest, level and unscaled"
            )
        return self

    @model_validator(mode="after")
    def _check_lane(self) -> "SceneObject":
        if self.speed is not None and not self.lane:
            raise ValueError(f"'{self.name}': speed is for an object with a lane; give a velocity")
        if self.lane and self.moved:
            raise ValueError(f"'{self.name}' is on a lane, so only its speed can move it")
        return self

    @property
    def _shapes(self) -> list[object]:
        return [self.mesh, self.asset, self.road, self.room, self.warehouse, self.rcs_dbsm]

    @model_validator(mode="after")
    def _has_one_shape(self) -> "SceneObject":
        if sum(shape is not None for shape in self._shapes) != 1:
            raise ValueError(
                f"'{self.name}' needs either a mesh or an asset, or else a road, room, "
                "warehouse or rcs_dbsm"
            )
        if self.rcs_dbsm is None and self.swerling:
            raise ValueError(f"'{self.name}': swerling is for a target with rcs_dbsm")
        if self.rcs_dbsm is not None and (self.material or self.parts):
            raise ValueError(f"'{self.name}': a target with rcs_dbsm takes no material or parts")
        if self.mesh and self.size:
            raise ValueError(f"'{self.name}': size is for assets; resize a mesh with scale")
        if self.animation != Animation() and not (self.mesh and self.mesh.suffix.lower() in RIGS):
            raise ValueError(f"'{self.name}': animation is for glTF and COLLADA files")
        return self

    @property
    def asset_keys(self) -> dict[str, Any]:
        """The given keys that only some assets take."""
        return {key: value for key in ASSET_KEYS if (value := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _check_asset_keys(self) -> "SceneObject":
        for key in self.asset_keys:
            takers = [name for name, asset in ASSETS.items() if key in asset.keys]
            if self.asset not in takers:
                raise ValueError(f"'{self.name}': {key} is for the asset {' or '.join(takers)}")
        return self

    @model_validator(mode="after")
    def _check_lifetime(self) -> "SceneObject":
        if self.vanish is not None and self.vanish <= (self.appear or 0):
            raise ValueError(f"'{self.name}': vanish must come after {self.appear or 0:g} s")
        return self

    @model_validator(mode="after")
    def _check_layout_keys(self) -> "SceneObject":
        if self.layout:
            kind = next(key for key in LAYOUTS if getattr(self, key))
            if extra := self.model_dump(exclude_defaults=True).keys() - {kind, *LAYOUT_KEYS}:
                raise ValueError(f"'{self.name}': a {kind} takes no {min(extra)}")
            if any(self.rpy_deg[:2]):
                raise ValueError(f"'{self.name}': a {kind} is level; rpy_deg may hold only a yaw")
        return self

    @property
    def layout(self) -> Road | Room | Warehouse | None:
        return self.road or self.room or self.warehouse

    @property
    def is_ground(self) -> bool:
        return self.asset == "ground"

    def expanded(self, endless: bool = True) -> tuple["SceneObject", ...]:
        """Expand a layout into its objects; the first is its ground, with the entry's name."""
        if self.roadside:
            return self, *self._generated(self._map_roadside(self.roadside))
        if self.layout is None:
            return (self,)
        ground, pieces = (
            self.road.lay_out(self.name, endless) if self.road else self.layout.lay_out(self.name)
        )
        ground_keys = self.model_dump(include={"material", "category"}, exclude_none=True)
        first, *rest = self._generated({self.name: ground} | pieces)
        return first.model_copy(update=ground_keys), *rest

    def _map_roadside(self, keys: Roadside) -> dict[str, Piece]:
        network = self.network()
        try:
            pieces = roadside_of(network, keys, f"{self.seed} {self.name}")
        except ValueError as error:
            raise ValueError(f"'{self.name}' {error}") from None
        return {f"{self.name}/{own}": piece for own, piece in pieces.items()}

    def _generated(self, pieces: Mapping[str, Piece]) -> list["GeneratedObject"]:
        # Copying is many times quicker than filling in the defaults for each piece.
        blank = GeneratedObject.model_construct(name="", appear=self.appear, vanish=self.vanish)
        return [blank.model_copy(update=self._keys(*named)) for named in pieces.items()]

    def _keys(self, name: str, piece: Piece) -> dict[str, Any]:
        (x, y, z), yaw_deg = self.position, self.rpy_deg[2]
        place = complex(x, y) + piece.place * cmath.rect(1, math.radians(yaw_deg))
        return {
            "name": name,
            "shape" if isinstance(piece.asset, Model) else "asset": piece.asset,
            "gives_way": piece.gives_way,
            "size": piece.size,
            "position": (place.real, place.imag, z + piece.height),
            "rpy_deg": (0.0, 0.0, yaw_deg + math.degrees(piece.yaw)),
            "material": piece.material,
            "category": piece.category,
        }


class GeneratedObject(SceneObject):
    """One of the objects that a road, a room or a warehouse expands into."""

    shape: InstanceOf[Model] | None = None
    """Its geometry, if it is not an asset."""
    gives_way: bool = False
    """Whether it is left out if one of the scenario's own objects needs its place."""

    @property
    def _shapes(self) -> list[object]:
        return [self.asset, self.shape]


def pose_keys(pose: State) -> dict[str, Any]:
    """Return the keys that give an object this pose."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # In gimbal lock, any of the equivalent angles will do.
        rpy_deg = Rotation.from_matrix(pose.rotation).as_euler("xyz", degrees=True)
    return {"position": tuple(pose.position.tolist()), "rpy_deg": tuple(rpy_deg.tolist())}


def covering_roads(entries: Sequence[SceneObject], objects: Sequence[SceneObject]) -> list[int]:
    """Return the indices of the roads whose ground, if it were endless, would cover another.

    `objects` are the expanded `entries`, and start with the first object of each.
    """
    roads = {index for index, entry in enumerate(entries) if entry.road}
    grounds = [
        (item.position[2], index in roads, index)
        for index, item in enumerate(objects)
        if item.is_ground and not item.moved and not any(item.rpy_deg[:2])
    ]
    if not grounds:
        return []
    lowest = objects[min(grounds)[2]]
    surface = lowest.asset, lowest.material
    return [
        index
        for index in sorted(roads)
        if objects[index].position[2] > lowest.position[2]
        or (lowest.size is None and ("ground", objects[index].material) != surface)
    ]


def _class_for(label: str) -> str:
    if (category := labelled_class(label)) is None:
        raise ValueError(unknown("class", label, CLASSES))
    return category
