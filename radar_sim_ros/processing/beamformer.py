"""The strongest plane wave in a snapshot, for each speed that its Doppler cell can stand for."""

import math

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints, phasor
from radar_sim_ros.base.blocks import blocks, mean_power
from radar_sim_ros.processing.angles import from_cosines
from radar_sim_ros.processing.bands import BandMeter
from radar_sim_ros.processing.beams import Beams, response
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE
from radar_sim_ros.sensor.pattern import COVERED_DB, angles_of

BEAMS_PER_WIDTH = 4
BORESIGHT_PREFERENCE = 0.1
"""The handicap of a beam at 90 degrees, so that of equal grating lobes the nearest wins."""
ALIAS_MARGIN = 1.01
ALIAS_EVIDENCE = 2.0
"""A wrapped speed must beat the plain one by that factor and this log-likelihood, since some
arrays cannot tell the two apart."""
BAND_EVIDENCE = 4.0
"""In DDM, the empty bands count this much more than a sharp beam, which multipath may lack."""
STRADDLE = 1.15
"""A plane wave's power over the least that the nearest beam shows of it."""
TINY = np.finfo(np.float32).tiny


class Beamformer:
    """Finds the direction whose plane wave, under the MIMO code, best matches a snapshot."""

    def __init__(self, sensor: Sensor, elevation: bool = True) -> None:
        """Without `elevation`, only the horizontal plane is searched."""
        antennas, length = sensor.antennas, sensor.round_length
        _, wide, tall = np.ptp(antennas.virtual, axis=0) / sensor.waveform.wavelength
        self.limits = np.sin(np.radians(antennas.pattern.coverage_deg) / 2)
        """Of the direction cosines to the left and up."""
        axes = _sines(wide, self.limits[0]), _sines(tall if elevation else 0.0, self.limits[1])
        self.steps = np.array([np.ptp(axis[:2]) for axis in axes])
        """Between beams along those axes; zero if the array cannot measure one."""
        grid = np.stack(np.meshgrid(*axes), axis=-1)
        self._beams, self._grid = Beams(sensor, grid), grid.reshape(-1, 2)
        self.signature_energy = self._beams.energy
        self.outputs_per_cell = length * len(self._grid)
        # An axis with one beam has no neighbours, and so no slope and no step.
        across, down = (np.arange(-1, 2) if step else np.zeros(1, int) for step in self.steps)
        self._stencil = np.add.outer(down * len(axes[0]), across)[..., None, None]
        # The grid's rim only serves to interpolate.
        off_axis = np.sum(self._grid**2, axis=1)
        gain = antennas.pattern.gain(*angles_of(from_cosines(self._grid)))
        gain = np.maximum(gain / gain.max(), 1e-20)
        searched = (abs(self._grid) <= self.limits).all(axis=1) & (off_axis <= 1)
        searched &= gain >= 10 ** (-COVERED_DB / 10)
        self._log_prior = np.where(searched, 2 * np.log(gain), -np.inf).astype(np.float32)
        self._preference = (1 - BORESIGHT_PREFERENCE * off_axis).astype(np.float32)
        self._elements = np.array(antennas.tx + antennas.rx) / sensor.waveform.wavelength
        self._code, self._unwraps = sensor.code, not sensor.pause
        self._turns = phasor(np.outer(np.arange(length), np.arange(length)) / length)
        self._bands = BandMeter(*sensor.code.shape) if sensor.waveform.mimo == "ddm" else None

    def __call__(self, snapshots: Complexes, noise: Floats | float) -> tuple[Floats, Floats]:
        """Each wrap's strongest wave (wraps, cells, 2), and a score that rises with its likelihood.

        `snapshots` (cells, channels) are compensated as if nothing had wrapped, and `noise` is W
        in a beam. The less gain the antennas have in a direction, the less it is believed, in
        proportion to the noise and to what no plane wave explains, such as multipath.
        """
        noise = np.full(len(snapshots), noise, np.float32)
        runs = blocks(len(snapshots), self.outputs_per_cell)
        peaks = zip(*(self._peaks(snapshots[run], noise[run]) for run in runs), strict=True)
        best, around, doubt = (np.concatenate(parts, axis=-1) for parts in peaks)
        down, across, power = _summit(around)
        score = power + doubt * self._log_prior.take(best)
        if self._bands:
            score += BAND_EVIDENCE * self._bands(snapshots)[0]
        score[0] += (ALIAS_MARGIN - 1) * power[0] + ALIAS_EVIDENCE * noise
        if not self._unwraps:
            # The beams of the other wraps assume evenly spaced chirps, which bursts do not have.
            score[1:] = -np.inf
        cosines = self._grid.take(best, axis=0)
        cosines[..., 0] += across * self.steps[0]
        cosines[..., 1] += down * self.steps[1]
        return cosines, score

    def signatures(self, cosines: Floats, wraps: Ints) -> Complexes:
        """(..., channels) the snapshot of a wave of 1 sqrt(W) in each virtual channel."""
        shape = cosines.shape[:-1]
        chirps, rx = response(self._elements, self._code, cosines.reshape(-1, 2))
        chirps = chirps.reshape(*shape, len(self._turns)) * self._turns.take(wraps, axis=0)
        waves = chirps.reshape(-1, len(self._turns), 1) * rx[:, None]
        return waves.reshape(*shape, waves.shape[1] * waves.shape[2])

    def _peaks(self, snapshots: Complexes, noise: Floats) -> tuple[Ints, Floats, Floats]:
        """The best beams (wraps, cells), the power round them, and each cell's doubt in W."""
        power, channels = self._beams(snapshots), snapshots.shape[1]
        whole = mean_power(snapshots) * (channels / self.signature_energy)
        unexplained = np.maximum(whole - STRADDLE * power.max(axis=(1, 2)), 0)
        # Never quite zero, so that an empty cell too keeps off the grid's rim.
        doubt = noise + unexplained / max(channels - 1, 1) + TINY
        belief = power * self._preference
        belief += doubt[:, None, None] * self._log_prior
        best = belief.argmax(axis=2).T
        starts = np.arange(0, power.size, len(self._grid)).reshape(power.shape[:2]).T
        return best, power.take(self._stencil + np.add(best, starts, order="C")), doubt


def _sines(aperture: float, limit: float) -> Floats:
    """Direction cosines of beams from -limit to limit, and one more at each end."""
    if aperture < LEAST_APERTURE:
        return np.zeros(1)
    count = max(math.ceil(BEAMS_PER_WIDTH * aperture * limit), 4)
    return limit * (np.arange(-count - 1, count + 2) / count)


def _summit(power: Floats) -> tuple[Floats, Floats, Floats]:
    """The steps down and across to the top of patches (3 or 1, 3 or 1, ...), and its power.

    One Newton step on power^(1/5), in which the main lobe of a sinc is a parabola to sixth order.
    """
    centre = np.maximum(power[len(power) // 2, power.shape[1] // 2], TINY)
    z = np.broadcast_to((power / centre) ** np.float32(0.2), (3, 3, *centre.shape))
    down, across = (z[2, 1] - z[0, 1]) / 2, (z[1, 2] - z[1, 0]) / 2
    # Bounded so that a flat axis, a ridge or a saddle gives a short step uphill.
    dd = np.maximum(2 * z[1, 1] - z[2, 1] - z[0, 1], np.maximum(abs(down) / 2, 1e-6))
    aa = np.maximum(2 * z[1, 1] - z[1, 2] - z[1, 0], np.maximum(abs(across) / 2, 1e-6))
    twist = 0.9 * np.sqrt(dd * aa)
    da = np.clip((z[0, 2] + z[2, 0] - z[0, 0] - z[2, 2]) / 4, -twist, twist)
    determinant = dd * aa - da**2
    step_down = np.clip((aa * down - da * across) / determinant, -1, 1)
    step_across = np.clip((dd * across - da * down) / determinant, -1, 1)
    rise = (down * step_down + across * step_across) / 2
    return step_down, step_across, centre * (1 + rise) * np.square(np.square(1 + rise))
