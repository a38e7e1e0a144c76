"""How a path's wavefront is curved across a large array."""

from typing import Any

from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Value, Variable
from radar_sim_ros.propagation.path_arrays import Bounces, Waves
from radar_sim_ros.propagation.paths import Interaction
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT

MIN_FOCAL_LENGTH = 1e-6
"""Metres."""


def wavefront(path: Value, waves: Waves, bounces: Bounces) -> list[Any]:
    """Within a kernel, return a path's curvature going out and coming back, and a 3 x 3 matrix C.

    A wave spreads from its nearest scatterer, which is seen through any specular reflections
    between. A purely specular path is a line from the transmitter's image, M tx + L arrival, to the
    receiver, so its length has a term rx . C tx. For any other path, C is zero.
    """
    length = waves.delay[path] * SPEED_OF_LIGHT
    out, back, travelled = Variable(length), Variable(length), Variable(ops.double(0))
    mirror = [[Variable(ops.double(row == column)) for column in range(3)] for row in range(3)]
    depth, scattered = Variable(0), Variable(False)
    place = [Variable(ops.double(0)) for _ in range(3)]
    for vertex in ops.loop(bounces.kinds.shape[0]):
        ops.break_if((kind := bounces.kinds[vertex, path]) == Interaction.NONE)
        step = _move(place, bounces.point(vertex, path))
        travelled += ops.sqrt(ops.dot(step, step))
        depth += 1
        with ops.when(kind != Interaction.SPECULAR):
            out.set(ops.minimum(out, travelled))
            back.set(length - travelled)
            scattered.set(True)
    with ops.when(~scattered):
        direction = [Variable(ops.double(own)) for own in waves.departure.column(path, 3)]
        for vertex in ops.loop(depth):
            following = bounces.point(ops.minimum(vertex + 1, depth - 1), path)
            ends = zip(following, bounces.point(vertex, path), strict=True)
            # After the last mirror, the path returns to the origin.
            onward = _unit([ops.double(to) * (vertex + 1 < depth) - at for to, at in ends])
            normal = _unit(_move(direction, onward))
            for column in zip(*mirror, strict=True):
                along = 2 * ops.dot(normal, column)
                for entry, component in zip(column, normal, strict=True):
                    entry.set(entry - along * component)
    arrival = waves.arrival.column(path, 3)
    scale = ops.where(scattered, 0, 1 / ops.maximum(length, MIN_FOCAL_LENGTH))
    along = [ops.dot(arrival, column) for column in zip(*mirror, strict=True)]
    coupling = [(arrival[i] * along[j] - mirror[i][j]) * scale for i in range(3) for j in range(3)]
    return [*(1 / ops.maximum(own, MIN_FOCAL_LENGTH) for own in (out, back)), *coupling]


def _move(vector: list[Variable], to: list[Any]) -> list[Any]:
    """Set a vector, and return by how much it has changed."""
    step = [new - old for new, old in zip(to, vector, strict=True)]
    for component, new in zip(vector, to, strict=True):
        component.set(new)
    return step


def _unit(vector: list[Any]) -> list[Any]:
    """A vector of no length stays so."""
    square = ops.dot(vector, vector)
    scale = ops.where(square > 0, 1 / ops.sqrt(square), 0)
    return [component * scale for component in vector]
