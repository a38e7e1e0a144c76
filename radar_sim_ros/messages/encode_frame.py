"""A radar's description and its frames, as messages."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Records
from radar_sim_ros.frame import EXTENTS, Frame
from radar_sim_ros.messages.encode_standard import boxes_message
from radar_sim_ros.messages.factory import Message
from radar_sim_ros.messages.topics import (
    BOXES,
    IMAGE,
    LAYOUT_TYPES,
    VISIBILITY,
    VISIBILITY_FIELDS,
    Topic,
    frame_topics,
    info_topic,
)
from radar_sim_ros.messages.typestore import BagFactory, encode
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.products import PRODUCTS
from radar_sim_ros.scenario.scenario import Radar, Scenario
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.sensor import Sensor

IMAGE_SPAN_DB = 60.0
"""From an image's black to its white."""

_COMPLEX_FLOAT32, _COMPLEX_INT16, _REAL_INT16 = range(3)
_COLUMN_AXES = {"range_rate": 0, "azimuth": 1}
_DETECTION = np.dtype(
    [
        *((name, "f8") for name in "xyz"),
        *(
            (name, "f4")
            for name in ("range", "azimuth", "elevation", "velocity", "intensity", "rcs")
        ),
        *(("object_id", "i4"), ("class_id", "u2"), ("origin", "u2")),
    ]
)
"""A RadarDetection in CDR, by the names that its fields have in a cloud."""
_POINT_FIELD_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")
"""In the order of sensor_msgs/PointField's constants, which count from 1."""


def info_message(make: BagFactory, radar: Radar) -> Message:
    sensor = radar.sensor
    waveform, antennas = sensor.waveform, sensor.antennas
    code = sensor.code.astype(complex)
    return make(
        info_topic(radar).type,
        header=make.header(radar.stamp(0), radar.frame_id),
        start_frequency=waveform.start_frequency,
        slope=waveform.slope,
        sample_rate=waveform.sample_rate,
        chirp_interval=waveform.chirp_interval,
        frame_rate=waveform.frame_rate,
        trigger=radar.trigger.topic if radar.trigger else "",
        samples=waveform.samples,
        chirps=waveform.chirps,
        channels=sensor.channels,
        real_adc=waveform.real,
        mimo=waveform.mimo,
        code_length=len(code),
        code_amplitude=np.abs(code).ravel(),
        code_phase=np.angle(code).ravel(),
        tx=[make.point(position) for position in antennas.tx],
        rx=[make.point(position) for position in antennas.rx],
        polarization=str(antennas.polarization),
        antenna_gain_dbi=antennas.pattern.boresight_gain_dbi,
        tx_power=sensor.tx_power,
        adc_scale=sensor.adc_scale,
        noise_power=sensor.noise_power,
        range_resolution=waveform.range_resolution,
        max_range=waveform.max_range,
        velocity_resolution=sensor.velocity_resolution,
        max_velocity=sensor.max_velocity,
        class_names=list(CLASSES),
        sensor=sensor.model_dump_json(),
    )


def frame_messages(
    scenario: Scenario, frame: Frame, topics: Iterable[Topic] | None = None
) -> Iterator[tuple[Topic, memoryview]]:
    """Yield a frame's messages in CDR, for `topics` or else for all of the radar's topics."""
    make, radar = BagFactory(), scenario.radar(frame.radar)
    outputs = frame_topics(radar)
    header = make.header(frame.stamp, radar.frame_id)
    for topic in outputs if topics is None else topics:
        product = PRODUCTS[outputs[topic]]
        if (value := frame.products.get(product.field)) is None:
            continue
        plain = partial(make, topic.type, header=header)
        numbered = partial(plain, frame_index=frame.index)
        match product.layout:
            case "cube":
                yield topic, encode(numbered(**_cube(value, radar.sensor)))
            case "map" if topic.type == IMAGE:
                yield topic, encode(plain(**_image(product.axes[1], value)))
            case "map":
                yield topic, encode(numbered(**_map(product.axes[1], value)))
            case "points":
                yield topic, encode(plain(**cloud_fields(make, value)))
            case "detections" if topic.type == LAYOUT_TYPES["array"]:
                rates = value["compensated_velocity"]
                yield topic, encode(numbered(**_array(("detection",), rates)))
            case "detections":
                yield topic, _with_detections(encode(numbered(detections=[])), value)
            case "labels" if topic.type == VISIBILITY:
                yield topic, encode(numbered(**{n: value[n].copy() for n in VISIBILITY_FIELDS}))
            case "labels" if topic.type == BOXES:
                yield topic, encode(boxes_message(make, frame, radar.frame_id, value))
            case "labels":
                yield topic, encode(numbered(**_labels(make, scenario, frame, value)))
            case "array":
                yield topic, encode(numbered(**_array(product.axes, value)))


def _array(axes: tuple[str, ...], values: np.ndarray) -> dict[str, object]:
    return {
        "axes": list(axes),
        "shape": np.array(values.shape, np.uint32),
        "dtype": values.dtype.str,
        "data": np.ascontiguousarray(values).ravel().view(np.uint8),
    }


def _cube(adc: Complexes, sensor: Sensor) -> dict[str, object]:
    shape = dict(zip(("samples", "chirps", "channels"), adc.shape, strict=True))
    encoding, values = _COMPLEX_FLOAT32, np.asarray(adc, "<c8").ravel().view("<f4")
    if sensor.quantised:
        real = sensor.waveform.real
        encoding, values = (
            _REAL_INT16 if real else _COMPLEX_INT16,
            values[:: 1 + real].astype("<i2"),
        )
    return {**shape, "encoding": encoding, "data": values.view(np.uint8)}


def _map(column_axis: str, power: PowerMap) -> dict[str, object]:
    return {
        "column_axis": _COLUMN_AXES[column_axis],
        "ranges": np.ascontiguousarray(power.range, np.float64),
        "columns": np.ascontiguousarray(power.columns, np.float64),
        "power_db": np.asarray(power.power_db, np.float32).ravel(),
    }


def _image(column_axis: str, power: PowerMap) -> dict[str, object]:
    """Return the fields of a map's image, as seen from above: far is up and left is left."""
    decibels = np.nan_to_num(power.power_db[::-1, :: -1 if column_axis == "azimuth" else 1])
    black = float(decibels.max()) - IMAGE_SPAN_DB
    # A map with nothing in it is black, although every cell is at its peak.
    black = max(black, float(decibels.min()))
    grey = np.rint((np.maximum(decibels, black) - black) * (255 / IMAGE_SPAN_DB)).astype(np.uint8)
    height, width = grey.shape
    return {
        "height": height,
        "width": width,
        "encoding": "mono8",
        "is_bigendian": 0,
        "step": width,
        "data": grey.ravel(),
    }


def cloud_fields(make: BagFactory, points: Records) -> dict[str, object]:
    """Return all but the header of a PointCloud2."""
    fields = [
        make(
            "sensor_msgs/msg/PointField",
            name=name,
            offset=field[1],
            datatype=_POINT_FIELD_TYPES.index(field[0].str[1:]) + 1,
            count=1,
        )
        for name, field in (points.dtype.fields or {}).items()
    ]
    return {
        "height": 1,
        "width": len(points),
        "fields": fields,
        "is_bigendian": False,
        "point_step": points.itemsize,
        "row_step": points.nbytes,
        "data": np.frombuffer(points.tobytes(), np.uint8),
        "is_dense": False,
    }


def _with_detections(empty: memoryview, points: Records) -> memoryview:
    """Append the detections to an empty message's CDR. An object per point would be too slow."""
    rows = points[list(_DETECTION.names or ())].astype(_DETECTION)
    # Alignment is counted from the end of the four-byte encapsulation header.
    padding = bytes((len(empty) - 4) % 8 if len(rows) else 0)
    return memoryview(
        b"".join([empty[:-4], np.uint32(len(rows)).tobytes(), padding, rows.tobytes()])
    )


def _labels(
    make: BagFactory, scenario: Scenario, frame: Frame, labels: Records
) -> dict[str, object]:
    columns = {
        name: labels[name].tolist() for name in ("id", "class_id", "heading", "visible", "snr_db")
    }
    columns |= {name: labels[name].copy() for name in EXTENTS}
    columns |= {
        "name": [frame.names.get(id) or scenario.objects[id].name for id in columns["id"]],
        "class_name": [CLASSES[number] for number in columns["class_id"]],
        "center": map(make.point, labels["center"].tolist()),
        "size": map(make.vector, labels["size"].tolist()),
        "velocity": map(make.vector, labels["velocity"].tolist()),
    }
    # By columns, since a record array is slow to read item by item.
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return {
        "world_frame": scenario.world_frame,
        "radar_pose": make.pose(frame.pose),
        "radar_twist": make.twist(frame.pose),
        "labels": [make("radar_sim_ros/msg/RadarLabel", **row) for row in rows],
    }
