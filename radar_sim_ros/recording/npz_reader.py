"""One radar's folder of npz frames, from `radar-sim run` or `radar-sim process`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from radar_sim_ros import npz
from radar_sim_ros.base.arrays import from_iq
from radar_sim_ros.base.atomic_files import check_version, open_arrays, read_json, reading
from radar_sim_ros.base.packages import MissingPackage
from radar_sim_ros.errors import UserError
from radar_sim_ros.frame import LABEL, POINT, PRODUCT_FIELDS, Frame, upgraded
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.products import PRODUCTS
from radar_sim_ros.recording.source import Axes, RecordedRadar
from radar_sim_ros.scene.motion import State, cross_matrix, nanoseconds

VERSIONS = {npz.FORMAT: npz.FORMAT_VERSION, npz.CAPTURE_FORMAT: npz.CAPTURE_FORMAT_VERSION}


class FolderSource:
    def __init__(self, folder: Path, only: Path | None = None) -> None:
        """All the frames in `folder`, or `only` that file."""
        self._folder = folder.absolute()
        path = folder / npz.INFO
        with reading(path):
            info = read_json(path)
            if info["format"] not in VERSIONS:
                raise UserError(f"{path}: format: {info['format']!r:.80} is not one of radar-sim's")
            check_version(path, info["format_version"], VERSIONS[info["format"]])
            self._measured = info["format"] == npz.CAPTURE_FORMAT
            files = [only] if only else npz.frame_files(folder)
            self._names = [file.name for file in files]
            products, indices = [], [int(file.stem) for file in files if not only]
            for file in files[:1]:
                with _archive(file) as archive:
                    products = [
                        n for n in (*PRODUCT_FIELDS, *info.get("arrays", ())) if n in archive
                    ]
                    indices[:1] = [int(archive["index"])]
            name = info.get("radar", self._folder.name)
            self.radar = RecordedRadar(
                name=name,
                frame_id=info.get("frame_id", name),
                axes=Axes(*(np.array(info["axes"][axis], float) for axis in Axes.__annotations__)),
                path=path,
                sensor_values=dict(info["sensor"]),
                processing_values=info["processing"],
                products=tuple(products),
                array_axes={
                    n: tuple(info["arrays"][n]) for n in products if n not in PRODUCT_FIELDS
                },
                classes=tuple(info.get("classes", ())),
                indices=np.array(indices, np.int64),
            )

    def read(self, position: int, products: Collection[str]) -> Frame:
        path, radar = self._folder / self._names[position], self.radar
        with _archive(path) as archive:
            index = int(archive["index"])
            arrays: dict[str, Any] = {n: archive[n] for n in products if n in archive}
            names = {}
            if "labels" in arrays and "label_names" in archive:
                ids = arrays["labels"]["id"].tolist()
                names = dict(zip(ids, archive["label_names"].tolist(), strict=True))
            if self._measured:
                stamp, pose = nanoseconds(index / radar.sensor.waveform.frame_rate), State()
            else:
                stamp, pose = int(archive["stamp_ns"]), _pose(archive)

        for name, dtype in (("points", POINT), ("labels", LABEL)):
            if name in arrays:
                arrays[name] = upgraded(arrays[name], dtype)
        for name in (n for n in PRODUCT_FIELDS if n in arrays and PRODUCTS[n].layout == "map"):
            axes = [getattr(radar.axes, axis) for axis in PRODUCTS[name].axes]
            if arrays[name].shape != tuple(map(len, axes)):
                raise UserError(f"{path}: {name}: does not fit the axes in {npz.INFO} beside it")
            arrays[name] = PowerMap(arrays[name], *axes)
        if "adc" in arrays and arrays["adc"].dtype == np.int16:
            arrays["adc"] = from_iq(arrays["adc"])
        with suppress(MissingPackage):  # With NumPy alone, there is no `Sensor` to check against.
            if "adc" in arrays and arrays["adc"].shape != radar.sensor.cube_shape:
                raise UserError(f"{path}: adc: does not fit the sensor in {npz.INFO} beside it")
        return Frame.of(radar.name, index, stamp, pose, arrays, names)


def _pose(archive: NpzFile) -> State:
    quaternion = archive["orientation"]
    cross = cross_matrix(quaternion[:3])
    rotation = np.eye(3) + 2 * (quaternion[3] * cross + cross @ cross) / (quaternion @ quaternion)
    return State(archive["position"], rotation, archive["velocity"], archive["angular_velocity"])


@contextmanager
def _archive(path: Path) -> Iterator[NpzFile]:
    with open_arrays(path) as archive:
        if "index" not in archive:
            raise UserError(f"{path}: is not a frame of radar-sim, since it has no index")
        yield archive
