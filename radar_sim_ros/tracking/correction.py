"""What a body's points say of its state, and of which model it follows."""

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from radar_sim_ros.base.arrays import Complexes, Floats, Records
from radar_sim_ros.tracking.bodies import (
    axes_of,
    combine,
    limb_variance,
    mixed,
    on_wheels,
    outer,
    profile,
    rolling,
    variance_along,
)
from radar_sim_ros.tracking.description import MOVING_SPEED
from radar_sim_ros.tracking.echoes import Echoes
from radar_sim_ros.tracking.ego_motion import EgoMotion
from radar_sim_ros.tracking.scan import columns, dot

LEAST_JITTER, MOST_JITTER = 0.1, 6.0
JITTER_RISE, JITTER_FALL = 0.4, 0.12
INDEPENDENT_POINTS = 6
SHARED_STD = 0.03
"""The error, in m/s, that all of a body's range rates share."""
STRAY_SHARE, STRAY_DB, STRAY_SPAN = 0.05, 15.0, 3.0
"""The share of a body's strongest points that do not move with it. The odds grow tenfold for each
such step down in level, and those range rates spread over this many m/s."""
FIT_STEPS = 5
HEADING_STD = 0.03
"""The angle, in radians, between a vehicle's side and its course. More frames do not reduce it."""
TRIALS = np.linspace(-1, 1, 40, endpoint=False)
"""The headings that are tried, as shares of the most by which any model may be off."""
SIDE_WEIGHT = 0.8
"""What one cloud's outline counts for, since the next has much the same errors."""


def correct(
    bodies: Records, echoes: Echoes, centres: tuple[Complexes, Floats], ego: EgoMotion
) -> None:
    """Update with the centres, each point's range rate, and the direction of a vehicle's side."""
    _use_centres(bodies, *centres)
    _use_range_rates(bodies, echoes, ego)
    _use_sides(bodies, echoes)
    bodies["left_over"] = dot(centres[0] - bodies["centre"], 1j * bodies["axis"])


def _weigh_models(bodies: Records, log_likelihood: Floats) -> None:
    bodies["shares"] = softmax(np.log(bodies["shares"] + 1e-12) + log_likelihood, axis=1)
    combine(bodies)


def _update(bodies: Records, rows: Floats, errors: Floats, noise: Floats) -> None:
    """A Kalman update of each model, by (bodies, n, 6) rows with independent errors."""
    rows = rows[:, None]
    errors = errors[:, None, :, None] - rows @ bodies["offsets"][..., None]
    cross = rows @ bodies["covariances"]
    spread = cross @ rows.swapaxes(2, 3) + noise[:, None, None] * np.eye(noise.shape[1])
    inverse = np.linalg.inv(spread)
    gain = cross.swapaxes(2, 3) @ inverse
    bodies["offsets"] += (gain @ errors)[..., 0]
    _reduce(bodies, gain @ cross)
    surprise = (errors * (inverse @ errors)).sum(axis=(2, 3))
    _weigh_models(bodies, -(surprise + np.linalg.slogdet(spread)[1]) / 2)


def _reduce(bodies: Records, by: Floats) -> None:
    bodies["covariances"] -= (by + by.swapaxes(2, 3)) / 2


def _use_centres(bodies: Records, centres: Complexes, variance: Floats) -> None:
    axes = axes_of(bodies)
    offsets = dot((centres - bodies["centre"])[:, None], axes)
    # Beside a rail, echoes jump from frame to frame. Steady ones show a change of lane sooner.
    jump = (offsets[:, 1] - bodies["left_over"]) ** 2 / (2 * variance[:, 1])
    change = np.minimum(LEAST_JITTER + 2 * jump, MOST_JITTER) - bodies["jitter"]
    rate = np.where(change > 0, JITTER_RISE, JITTER_FALL) * on_wheels(bodies) * (bodies["hits"] > 0)
    bodies["jitter"] += rate * change
    noise = variance * np.column_stack([np.ones(len(bodies)), bodies["jitter"]])
    surprise = offsets**2 / (noise + variance_along(bodies["covariance"][:, :2, :2], axes))
    rows = np.concatenate([columns(axes), np.zeros((len(bodies), 2, 4))], axis=2)
    _update(bodies, rows, offsets, noise * np.maximum(surprise / 4, 1))


def _use_range_rates(bodies: Records, echoes: Echoes, ego: EgoMotion) -> None:
    """Fit each model's velocity profile. Stray points, such as wheels, count less.

    Arrays are (bodies or points, models, ...).
    """
    scan, points, owners = echoes.scan, echoes.points, echoes.owners
    mean, jacobian = profile(bodies, ego.velocity)
    jacobian = jacobian[:, None]
    expected = columns(mean)[:, None] + (jacobian @ bodies["offsets"][..., None])[..., 0]
    cross = jacobian @ bodies["covariances"]
    prior = cross @ jacobian.swapaxes(2, 3) + SHARED_STD**2 * np.eye(2) + ego.known * ego.covariance
    known = np.linalg.inv(prior)

    sight, rate = scan.sight[points, None], scan.rate[points, None]
    # Echoes that share a range rate are not resolved, and pull each other's azimuth about.
    blur = np.where(rolling(bodies)[owners], scan.blur[points], echoes.doubt)[:, None]
    angle_variance = (scan.azimuth_std[points, None] * blur) ** 2
    rate_variance = (scan.settings.velocity_std * blur) ** 2
    rate_variance += (limb_variance(bodies)[owners] * echoes.doubt**2)[:, None]
    odds = STRAY_SHARE * 10 ** (echoes.weaker_db.clip(max=60)[:, None] / STRAY_DB)
    trust = 1 / (1 + odds)
    trust /= np.maximum(echoes.total(trust) / INDEPENDENT_POINTS, 1)[owners]

    def residuals(step: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each point's error, its variance, and the range rate's slope in azimuth."""
        fitted = ((expected + step) @ [1, 1j])[owners]
        slope = dot(1j * sight, fitted)
        return (
            scan.folded(rate - dot(sight, fitted)),
            rate_variance + slope**2 * angle_variance,
            slope,
        )

    step, covariance = np.zeros_like(expected), prior
    for _ in range(FIT_STEPS):
        errors, variance, slope = residuals(step)
        # An error in azimuth would flatten the profile, so each point takes back its part of it.
        turn = (errors * slope * angle_variance / variance).clip(-0.05, 0.05)
        unsure = (outer(columns(sight)) * covariance[owners]).sum(axis=(2, 3))
        closeness = 1 / (1 + errors**2 / (4 * (variance + unsure)))
        rows = columns(sight * (1 + 1j * turn * closeness))
        weights = trust * closeness**2 / variance
        covariance = np.linalg.inv(known + echoes.total(outer(rows) * weights[..., None, None]))
        pull = echoes.total(rows * (weights * errors)[..., None])[..., None]
        step = step + (covariance @ (pull - known @ step[..., None]))[..., 0]

    gain = cross.swapaxes(2, 3) @ known
    bodies["offsets"] += (gain @ step[..., None])[..., 0]
    _reduce(bodies, gain @ (prior - covariance) @ gain.swapaxes(2, 3))
    errors, variance, _ = residuals(step)
    density = np.exp(-(errors**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    fit = echoes.total(trust * (1 + odds) * np.log(density + odds / STRAY_SPAN))
    surprise = (outer(step) * known).sum(axis=(2, 3))
    _weigh_models(bodies, fit - (surprise - np.linalg.slogdet(covariance @ known)[1]) / 2)


def _use_sides(bodies: Records, echoes: Echoes) -> None:
    """A vehicle moves along its side, which shows a turn long before its path does."""
    which = np.flatnonzero(bodies["vehicle"] & (abs(bodies["velocity"]) > MOVING_SPEED))
    if not len(which):
        return
    some = bodies[which]
    speed = abs(some["velocity"])[:, None]
    across = 1j * some["velocity"][:, None] / speed
    offsets, own = some["offsets"][..., 2:4], some["covariances"][..., 2:4, 2:4]
    doubt = (own * outer(columns(across))).sum(axis=(2, 3)) / speed**2
    reach = abs(offsets @ [1, 1j]) / speed + 4 * np.sqrt(doubt + HEADING_STD**2)
    reach = reach.max(axis=1, keepdims=True).clip(max=np.pi / 2)
    normals = across * np.exp(1j * reach * TRIALS)
    skew = np.maximum(HEADING_STD, reach / len(TRIALS) * 2) * speed
    prior = own + outer(columns(across * skew))
    known = np.linalg.inv(prior)

    # Each model's likeliest velocity on the line of each heading: (bodies, models, trials, ...).
    mean, lines = columns(some["velocity"])[:, None] + offsets, columns(-1j * normals)[:, None]
    pulled = lines @ known
    variance = 1 / (pulled * lines).sum(axis=3)
    speeds = (pulled * mean[:, :, None]).sum(axis=3) * variance
    steps = speeds[..., None] * lines - mean[:, :, None]
    surprise = (steps @ known * steps).sum(axis=3)
    chance = log_softmax((np.log(variance * (speeds**2 + variance)) - surprise) / 2, axis=2)
    chance += SIDE_WEIGHT * echoes.side_fit(which, some, normals)[:, None]
    step, covariance = mixed(
        softmax(chance, axis=2), steps, outer(lines) * variance[..., None, None]
    )

    gain = some["covariances"][..., 2:4] @ known
    # Only the doubt beyond `HEADING_STD` can be removed.
    share = (1 - HEADING_STD**2 / doubt).clip(0)[..., None, None]
    some["offsets"] += (share * gain @ step[..., None])[..., 0]
    _reduce(some, share * gain @ (prior - covariance) @ gain.swapaxes(2, 3))
    _weigh_models(some, logsumexp(chance, axis=2))
    bodies[which] = some
