"""A radar's description and its frames, as messages."""

from collections.abc import Iterable, Iterator

import numpy as np

from radar_sim_ros.arrays import Complexes, Records
from radar_sim_ros.frame import EXTENTS, Frame
from radar_sim_ros.processing.maps import PowerMap
from radar_sim_ros.ros.factory import Message
from radar_sim_ros.ros.topics import Topic, frame_topics, info_topic
from radar_sim_ros.ros.typestore import BagFactory
from radar_sim_ros.scenario import Radar, Scenario
from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.sensor import Sensor

IMAGE_SPAN_DB = 60.0
"""From an image's black to its white."""

_COMPLEX_FLOAT32, _COMPLEX_INT16, _REAL_INT16 = range(3)
_COLUMN_AXES = {"range_doppler": 0, "range_azimuth": 1}
_POINT_FIELD_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")
"""In the order of sensor_msgs/PointField's constants, which count from 1."""


def info_message(make: BagFactory, radar: Radar) -> Message:
    sensor = radar.sensor
    waveform, antennas = sensor.waveform, sensor.antennas
    code = sensor.code.astype(complex)
    return make(
        info_topic(radar).type,
        header=make.header(radar.stamp(0), radar.name),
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
    make: BagFactory, scenario: Scenario, frame: Frame, topics: Iterable[Topic] | None = None
) -> Iterator[tuple[Topic, Message]]:
    """A message for each of the radar's topics, or of `topics`, whose product the frame holds."""
    radar = scenario.radar(frame.radar)
    outputs = frame_topics(radar)
    header = make.header(frame.stamp, frame.radar)
    for topic in outputs if topics is None else topics:
        output = outputs[topic]
        product = getattr(frame, "points" if output == "detections" else output)
        if product is None:
            continue
        if output == "points":
            yield topic, make(topic.type, header=header, **_cloud(make, product))
        elif topic.type == "sensor_msgs/msg/Image":
            yield topic, make(topic.type, header=header, **_image(output, product))
        else:
            if output == "adc":
                fields = _cube(product, radar.sensor)
            elif output == "detections":
                fields = _detections(make, product)
            elif output == "labels":
                fields = _labels(make, scenario, frame, product)
            else:
                fields = _map(output, product)
            yield topic, make(topic.type, header=header, frame_index=frame.index, **fields)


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


def _map(output: str, power: PowerMap) -> dict[str, object]:
    return {
        "column_axis": _COLUMN_AXES[output],
        "ranges": np.ascontiguousarray(power.range, np.float64),
        "columns": np.ascontiguousarray(power.columns, np.float64),
        "power_db": np.asarray(power.power_db, np.float32).ravel(),
    }


def _image(output: str, power: PowerMap) -> dict[str, object]:
    """The map as seen from above: far is up and, over azimuth, left is left."""
    decibels = np.nan_to_num(power.power_db[::-1, :: -1 if output == "range_azimuth" else 1])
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


def _cloud(make: BagFactory, points: Records) -> dict[str, object]:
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


def _detections(make: BagFactory, points: Records) -> dict[str, object]:
    same = ("range", "azimuth", "elevation", "velocity", "object_id", "class_id", "origin")
    columns = {name: points[name].tolist() for name in same}
    detections = _each(
        make,
        "radar_sim_ros/msg/RadarDetection",
        position=map(make.point, points[["x", "y", "z"]].tolist()),
        snr_db=points["intensity"].tolist(),
        rcs_dbsm=points["rcs"].tolist(),
        **columns,
    )
    return {"detections": detections}


def _labels(
    make: BagFactory, scenario: Scenario, frame: Frame, labels: Records
) -> dict[str, object]:
    same = ("id", "class_id", "heading", "visible", "snr_db")
    columns = {name: labels[name].tolist() for name in same}
    return {
        "world_frame": scenario.world_frame,
        "radar_pose": make.pose(frame.pose),
        "radar_twist": make.twist(frame.pose),
        "labels": _each(
            make,
            "radar_sim_ros/msg/RadarLabel",
            name=(frame.names.get(id) or scenario.objects[id].name for id in columns["id"]),
            class_name=(CLASSES[number] for number in columns["class_id"]),
            center=map(make.point, labels["center"].tolist()),
            size=map(make.vector, labels["size"].tolist()),
            velocity=map(make.vector, labels["velocity"].tolist()),
            **columns,
            **{name: labels[name].copy() for name in EXTENTS},
        ),
    }


def _each(make: BagFactory, kind: str, **columns: Iterable[object]) -> list[Message]:
    """A message for each row. Reading a record array's items one by one would be far slower."""
    rows = zip(*columns.values(), strict=True)
    return [make(kind, **dict(zip(columns, row, strict=True))) for row in rows]
