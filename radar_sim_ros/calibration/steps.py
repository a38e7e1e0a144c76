"""The step to which a set of numbers was rounded."""

import numpy as np

from radar_sim_ros.base.arrays import Floats

BINS = 2**18
PADDING = 4
COHERENCE = 0.85
"""Values that were rounded again, to a finer step, still reach this."""
INCOHERENCE = 0.4
SURPRISE = 5.0
"""A step is accepted if chance would give it once in e to this power."""


def step_of(values: Floats) -> float:
    """Return the largest step on whose multiples, plus any offset, the values lie; or else zero.

    That is the first peak, after the one at zero, of |mean exp(2 pi j f value)|, at f = 1 / step.
    """
    distinct = np.unique(values[np.isfinite(values)].round(6))
    if len(distinct) < 3:
        return 0.0
    span = np.ptp(distinct)
    coherence = abs(np.fft.rfft(np.histogram(distinct, BINS)[0], PADDING * BINS)) / len(distinct)
    coherence = coherence[: PADDING * BINS // 8]
    fallen = np.minimum.accumulate(coherence) < INCOHERENCE
    if not len(high := np.flatnonzero(fallen & (coherence > COHERENCE))):
        return 0.0
    run = high[: 1 + np.argmax(np.diff(high, append=0) != 1)]
    step = span * PADDING / run[np.argmax(coherence[run])]
    for _ in range(2):
        offset = np.angle(np.exp(2j * np.pi * distinct / step).mean()) * step / (2 * np.pi)
        multiples = np.rint((distinct - offset) / step)
        step = np.polyfit(multiples, distinct, 1)[0]
    # A few targets, each seen many times, lie close to the multiples of some step by chance.
    fit = abs(np.exp(2j * np.pi * distinct / step).mean())
    if len(np.unique(multiples)) * fit**2 < np.log(span / step) + SURPRISE:
        return 0.0
    return float(f"{step:.5g}")
