"""Which points are whose, and which tracks are parts of another."""

import numpy as np

from radar_sim_ros.base.arrays import Bools, Floats, Ints, Records
from radar_sim_ros.tracking.bodies import (
    END_ON,
    WALKING_SPEED,
    aspect,
    axes_of,
    limb_variance,
    on_wheels,
    profile,
    recentre,
    variance_along,
)
from radar_sim_ros.tracking.description import MAX_VEHICLE_SIZE, VEHICLE_LENGTHS, growth
from radar_sim_ros.tracking.echoes import place_variance
from radar_sim_ros.tracking.scan import Scan, columns, dot, least_in_each, pairs_within

GATE = 10.0
"""The most squared standard deviations between a point and its owner."""
SLACK = 0.2
"""The standard deviation, in metres, of how far a body reaches beyond its box."""
NEW_TRACK_COST = 3.0
TURN_GATE = 0.15
"""Added to the standard deviation of a turn rate, so that a sudden turn loses no points."""
MERGE_DB = 10.0
"""A body is no part of one that is this much weaker."""
WHEEL_DB, WHEEL_SLACK = 15.0, 0.7
"""A wheel is this much weaker than its vehicle, and may seem this many metres outside it."""
FAR_END_DB = 6.0
"""The far end of a car is at least this much weaker than its near end."""
STRAY_GATE, STRAY_DB = 3.0, 20.0
"""A point is stray if its range rate is this many variances off, and it is this much weaker."""
MAX_UNFOLDING = 4.0
"""The furthest that a new track looks for itself, in metres, in case its range rate is aliased."""


def _slack(bodies: Records) -> Floats:
    """(bodies, 2). Fast traffic keeps its distance, so a point ahead is of the same vehicle."""
    speed = abs(bodies["velocity"]) * on_wheels(bodies)
    return np.column_stack([np.minimum(SLACK + 0.1 * speed, 1.0), np.full(len(bodies), SLACK)])


def range_rate_errors(
    bodies: Records, owners: Ints, scan: Scan, points: Ints, ego: complex
) -> tuple[Floats, Floats, Floats]:
    """Return each point's range rate less its owner's there, the Jacobian, and the variance."""
    mean, jacobian = profile(bodies, ego)
    sight = scan.sight[points]
    rows = (columns(sight)[:, None] @ jacobian[owners])[:, 0]
    variance = scan.rate_variance(mean[owners], points) + limb_variance(bodies)[owners]
    variance += (TURN_GATE * on_wheels(bodies)[owners] * rows[:, 4]) ** 2
    return scan.folded(scan.rate[points] - dot(sight, mean[owners])), rows, variance


def associate(bodies: Records, scan: Scan, still: Bools, ego: complex) -> tuple[Ints, Bools]:
    """Return each point's likeliest body or -1, and whether a body accounts for it.

    A moving body also accounts for points at its place with other range rates: wheels and limbs.
    """
    axes, half = axes_of(bodies), bodies["size"] / 2
    own = variance_along(bodies["covariance"][:, :2, :2], axes) + _slack(bodies) ** 2
    unfolding = 2 * (scan.settings.max_velocity or 0) * bodies["unseen"]
    unfolding *= (bodies["hits"] == 1) & bodies["moving"] & (unfolding < MAX_UNFOLDING)
    sight = bodies["centre"] / abs(bodies["centre"]).clip(1e-6)
    own += (dot(sight[:, None], axes) * unfolding[:, None] / 2) ** 2
    lateral = 2 * abs(bodies["centre"]) * np.radians(scan.settings.azimuth_std_deg)
    reach = np.hypot(*half.T) + np.sqrt(GATE * (own.max(axis=1) + lateral**2))
    owners, points = pairs_within(bodies["centre"], reach, scan.place)

    offset = dot((scan.place[points] - bodies["centre"][owners])[:, None], axes[owners])
    variance = own[owners] + place_variance(scan, points, axes[owners])
    outside = ((abs(offset) - half[owners]).clip(0) ** 2 / variance).sum(axis=1)
    errors, rows, spread = range_rate_errors(bodies, owners, scan, points, ego)
    spread = spread + ((rows[:, None] @ bodies["covariance"][owners])[:, 0] * rows).sum(axis=1)
    distance = outside + errors**2 / spread
    area = (2 * half[owners] + 2.5 * np.sqrt(variance)).prod(axis=1)
    cost = distance + np.log(area**2 * spread) + NEW_TRACK_COST * (bodies["id"][owners] == 0)

    gated = np.flatnonzero(distance < GATE)
    best = gated[least_in_each(points[gated], cost[gated])]
    owner = np.full(len(scan), -1)
    owner[points[best]] = owners[best]
    explained = owner >= 0
    weak = scan.level[points] < bodies["level"][owners] - WHEEL_DB
    covering = bodies["moving"][owners] & ((bodies["id"][owners] > 0) | weak) & (outside < GATE / 2)
    explained[points[covering & ~still[points]]] = True
    return owner, explained


def rigid(bodies: Records, owner: Ints, scan: Scan, ego: complex) -> Ints:
    """Return `owner`, less each vehicle's weak points that do not move with its strongest one.

    They come from wheels or by other paths, and the filter would explain them by turning. Seen
    from the side, a turning vehicle does have many range rates, so it keeps them all.
    """
    points = np.flatnonzero(owner >= 0)
    points = points[(on_wheels(bodies) & (aspect(bodies) > END_ON))[owner[points]]]
    owners = owner[points]
    errors, rows, variance = range_rate_errors(bodies, owners, scan, points, ego)
    groups = np.unique(owners, return_inverse=True)[1]
    first = least_in_each(groups, -scan.level[points])[groups]
    rows = rows - rows[first]
    variance = variance + ((rows[:, None] @ bodies["covariance"][owners])[:, 0] * rows).sum(axis=1)
    stray = (errors - errors[first]) ** 2 > STRAY_GATE * variance
    stray &= scan.level[points] < scan.level[points[first]] - STRAY_DB
    owner = owner.copy()
    owner[points[stray]] = -1
    return owner


def on_movers(bodies: Records, scan: Scan, ego: complex, seconds: float) -> Bools:
    """Which points lie where the moving tracks will be after `seconds`."""
    movers = bodies[bodies["moving"] & (bodies["id"] > 0)]
    centres, room = movers["centre"] + (movers["velocity"] - ego) * seconds, movers["size"] / 2 + 1
    owners, points = pairs_within(centres, np.hypot(*room.T), scan.place)
    offset = dot((scan.place[points] - centres[owners])[:, None], axes_of(movers)[owners])
    return np.isin(np.arange(len(scan)), points[(abs(offset) < room[owners]).all(axis=1)])


def merged(bodies: Records, car_length: float) -> Records:
    """Drop each body that lies on another and moves with it. The other may take over its id."""
    axes, half, slack = axes_of(bodies), bodies["size"] / 2, _slack(bodies)
    reach = np.hypot(*(half + 3 * slack).T) + np.where(on_wheels(bodies), half.max(initial=3), 3)
    whole, part = pairs_within(bodies["centre"], reach, bodies["centre"])
    weak = part[_on_wheel(bodies, whole, part)]
    keys = abs(bodies["centre"]), -bodies["hits"], ~(bodies["vehicle"] & (bodies["hits"] > 2))
    rank = np.argsort(np.lexsort(keys))
    keep = (rank[whole] < rank[part]) & (bodies["moving"][whole] >= bodies["moving"][part])
    keep &= bodies["level"][whole] > bodies["level"][part] - MERGE_DB
    stronger = bodies["level"][part] > bodies["level"][whole] + FAR_END_DB
    keep &= ~stronger | (bodies["hits"][part] < 3 * bodies["hits"][whole])
    whole, part = whole[keep], part[keep]
    offset = abs(dot((bodies["centre"][part] - bodies["centre"][whole])[:, None], axes[whole]))
    room = half[whole] + slack[whole]
    room[:, 0] += on_wheels(bodies)[whole] * (half[part, 0] + 2 * slack[whole, 0])
    # A slow car shows first as small bodies in a row, of which the nearest is the strongest.
    row = (on_wheels(bodies) & (bodies["top_speed"] > WALKING_SPEED) & ~bodies["vehicle"])[whole]
    length = bodies["extent"][:, 0].copy()
    ends = (length[whole] + length[part]) / 2
    behind = row & (bodies["level"][part] < bodies["level"][whole] - FAR_END_DB)
    room[:, 0] = np.maximum(room[:, 0], behind * (car_length - ends))
    change = dot((bodies["velocity"][part] - bodies["velocity"][whole])[:, None], axes[whole])
    spread = bodies["covariance"][whole, 2:4, 2:4] + bodies["covariance"][part, 2:4, 2:4]
    alike = (change**2 / (variance_along(spread, axes[whole]) + 0.5**2)).sum(axis=1) < GATE
    alike &= (offset < room).all(axis=1) & (bodies["moving"][whole] == bodies["moving"][part])
    # Wheels, and paths that bounce within a vehicle, have other range rates than its body.
    inside = (offset < half[whole] + SLACK).all(axis=1) & bodies["vehicle"][whole]
    inside &= bodies["moving"][whole] & (bodies["hits"][part] < bodies["hits"][whole])
    bodies = bodies.copy()
    np.maximum.at(length, whole[row & alike], (offset[:, 0] + ends)[row & alike])
    bodies["extent"][:, 0] += growth(bodies) * (length - bodies["extent"][:, 0])
    # Both ends of a long vehicle have tracks if its middle was side on, and looked still.
    halves = alike & (bodies["vehicle"] & (bodies["hits"] > 2))[part] & bodies["vehicle"][whole]
    halves &= dot(bodies["centre"][np.stack([whole, part])], axes[whole, 0]).prod(axis=0) < 0
    _lengthen(bodies, whole[halves], part[halves])
    for kept, gone in zip(whole[alike], bodies[part[alike]], strict=True):
        if gone["id"] and not bodies["id"][kept]:
            bodies["id"][kept], bodies["evidence"][kept] = gone["id"], gone["evidence"]
            bodies["id"][(bodies["id"] == gone["id"]) & (np.arange(len(bodies)) != kept)] = 0
    return np.delete(bodies, np.append(part[alike | inside], weak))


def _lengthen(bodies: Records, whole: Ints, part: Ints) -> None:
    """Make the box of each whole reach to the far end of its part's points, if they are apart."""
    a, b = bodies[whole], bodies[part]
    along = dot(b["centre"] - a["centre"], a["axis"])
    more = abs(along) + (b["extent"][:, 0] - a["size"][:, 0]) / 2
    more *= (abs(along) > a["size"][:, 0] / 2) & (b["extent"][:, 0] > VEHICLE_LENGTHS[1])
    more = more.clip(0, MAX_VEHICLE_SIZE[0] - a["size"][:, 0])
    recentre(a, a["axis"] * np.sign(along) * more / 2)
    a["extent"][more > 0, 0] = a["size"][more > 0, 0] = (a["size"][:, 0] + more)[more > 0]
    bodies[whole] = a


def _on_wheel(bodies: Records, whole: Ints, part: Ints) -> Bools:
    """Which parts are new, moving and weak, and within the errors of a moving body's box."""
    a, b = (bodies[["centre", "axis", "size", "level", "id", "moving"]][k] for k in (whole, part))
    offset = abs(dot((b["centre"] - a["centre"])[:, None], axes_of(a)))
    near = (offset < a["size"] / 2 + WHEEL_SLACK).all(axis=1) & a["moving"] & b["moving"]
    return np.asarray(near & (b["id"] == 0) & (b["level"] < a["level"] - WHEEL_DB))
