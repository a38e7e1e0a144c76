"""Tell which point of a vehicle a trace's velocities belong to."""

import cmath
from collections.abc import Iterable
from typing import Any

MAJORITY = 0.75


def are_of_rear_axles(truths: Iterable[Any]) -> bool:
    """OSI asks for the velocity of the box's centre, and esmini gives that of the rear axle.

    The two differ in a turn, so the steps between a turning vehicle's positions show which it is.
    """
    last: dict[int, tuple[float, complex, complex, complex]] = {}
    agreeing = total = 0.0
    for truth in truths:
        time = truth.timestamp.seconds + truth.timestamp.nanos / 1e9
        for item in truth.moving_object:
            base, rear = item.base, item.vehicle_attributes.bbcenter_to_rear
            at, velocity = (complex(own.x, own.y) for own in (base.position, base.velocity))
            ahead = -complex(rear.x, rear.y) * cmath.exp(1j * (base.orientation.yaw % cmath.tau))
            swing = 1j * base.orientation_rate.yaw * ahead
            before, last[item.id.value] = last.get(item.id.value), (time, at, velocity, swing)
            if before and before[0] < time and abs(mean := (swing + before[3]) / 2) > 0:
                excess = (at - before[1]) / (time - before[0]) - (velocity + before[2]) / 2
                agreeing += abs(mean) * (abs(excess - mean) < abs(excess))
                total += abs(mean)
    return agreeing > MAJORITY * total
