"""Find the strongest plane wave in a snapshot, for each Doppler ambiguity of its cell."""

import math

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats, Ints, phasor
from radar_sim_ros.base.blocks import mean_power
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.processing.angles import from_cosines
from radar_sim_ros.processing.bands import DdmBandPower
from radar_sim_ros.processing.beams import Beams, response
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.antennas import LEAST_APERTURE
from radar_sim_ros.sensor.pattern import COVERED_DB, angles_of

BEAMS_PER_WIDTH = 4
BORESIGHT_PREFERENCE = 0.1
"""The power penalty at 90 degrees, so that of equal grating lobes the most central wins."""
ALIAS_MARGIN = 1.01
ALIAS_EVIDENCE = 2.0
"""An aliased speed must beat the unaliased one by `ALIAS_MARGIN` in power and by this
log-likelihood, since some arrays cannot tell the two apart."""
BAND_EVIDENCE = 4.0
"""In DDM, the weight of band power relative to beam power, which multipath can blur."""
MAX_STRADDLE_LOSS = 1.15
"""The largest ratio of a plane wave's power to its power in the nearest beam."""
TINY = np.finfo(np.float32).tiny


class Beamformer:
    """Finds the direction whose plane wave, under the MIMO code, best matches a snapshot."""

    def __init__(self, sensor: Sensor, elevation: bool = True, device: Device = HOST) -> None:
        """Without `elevation`, only the horizontal plane is searched. The `device` forms the
        beams."""
        self._device, put = device, device.put
        antennas, length = sensor.antennas, sensor.round_length
        _, wide, tall = np.ptp(antennas.virtual, axis=0) / sensor.waveform.wavelength
        self.limits = np.sin(np.radians(antennas.pattern.coverage_deg) / 2)
        """The largest direction cosines searched, to the left and up."""
        axes = (
            _beam_cosines(wide, self.limits[0]),
            _beam_cosines(tall if elevation else 0.0, self.limits[1]),
        )
        self.steps = np.array([np.ptp(axis[:2]) for axis in axes])
        """The beam spacing along those axes; zero if the array cannot measure that angle."""
        grid = np.stack(np.meshgrid(*axes), axis=-1)
        self._grid, self._shape = grid.reshape(-1, 2), grid.shape[:2]
        self.outputs_per_cell = length * len(self._grid)
        # An axis with one beam has no neighbours, and so no slope and no step.
        across, down = (np.arange(-1, 2) if step else np.zeros(1, int) for step in self.steps)
        self._stencil = put(down[:, None, None, None]), put(across[:, None, None])
        # The grid's outermost beams are used only for interpolation.
        off_axis = np.sum(self._grid**2, axis=1)
        gain = antennas.pattern.gain(*angles_of(from_cosines(self._grid)))
        gain = np.maximum(gain / gain.max(), 1e-20)
        searched = (abs(self._grid) <= self.limits).all(axis=1) & (off_axis <= 1)
        searched &= gain >= 10 ** (-COVERED_DB / 10)
        self.searched = self._grid[searched]
        """(beams, 2) the directions in which a wave can be found."""
        self._beams = Beams(sensor, grid, device, searched.reshape(self._shape).any(axis=0))
        self.signature_energy = self._beams.energy
        self._log_prior = np.where(searched, 2 * np.log(gain), -np.inf).astype(np.float32)
        self._weighting = (
            put(1 - BORESIGHT_PREFERENCE * off_axis.astype(np.float32)),
            put(self._log_prior),
        )
        self._elements = np.array(antennas.tx + antennas.rx) / sensor.waveform.wavelength
        self._code, self._resolves_ambiguity = sensor.code, not sensor.pause
        self._ambiguity_phases = phasor(np.outer(np.arange(length), np.arange(length)) / length)
        self._bands = (
            DdmBandPower(length, len(antennas.tx), device)
            if sensor.waveform.mimo == "ddm"
            else None
        )

    def __call__(self, snapshots: Complexes, noise: Floats | float) -> tuple[Floats, Floats]:
        """Return each ambiguity's strongest direction (ambiguities, cells, 2), and its score.

        The score rises with likelihood. `snapshots` (cells, channels) are motion-compensated for an
        ambiguity of zero, and `noise` is W in a beam. Directions of low antenna gain are penalised,
        in proportion to the noise plus the power that no plane wave explains, such as multipath.
        """
        noise, device = np.full(len(snapshots), noise, np.float32), self._device
        snapshots, in_beam = device.put(snapshots), device.put(noise)
        runs = device.blocks(len(snapshots), self._beams.searched_per_cell)
        peaks = zip(*(self._peaks(snapshots[run], in_beam[run]) for run in runs), strict=True)
        best, around, uncertainty = (device.get(np.concatenate(own, axis=-1)) for own in peaks)
        down, across, power = _interpolate_peak(around)
        score = power + uncertainty * self._log_prior.take(best)
        if self._bands:
            score += BAND_EVIDENCE * device.get(self._bands(snapshots)[0])
        score[0] += (ALIAS_MARGIN - 1) * power[0] + ALIAS_EVIDENCE * noise
        if not self._resolves_ambiguity:
            # The other ambiguities' beams assume evenly spaced chirps, which bursts lack.
            score[1:] = -np.inf
        cosines = self._grid.take(best, axis=0)
        cosines[..., 0] += across * self.steps[0]
        cosines[..., 1] += down * self.steps[1]
        return cosines, score

    def angles(self, cosines: Floats) -> tuple[Floats, Floats]:
        """Return the azimuths and elevations of `cosines` (waves, 2), within the coverage."""
        (left, up), (wide, tall) = cosines.T, self.limits
        elevation = np.arcsin(up.clip(-tall, tall))
        return np.arcsin(np.clip(left / np.cos(elevation), -wide, wide)), elevation

    def signatures(self, cosines: Floats, ambiguity: Ints) -> Complexes:
        """Return (..., channels): the snapshot of a wave of 1 sqrt(W) in each virtual channel."""
        shape = cosines.shape[:-1]
        chirps, rx = response(self._elements, self._code, cosines.reshape(-1, 2))
        chirps = chirps.reshape(*shape, len(self._ambiguity_phases)) * self._ambiguity_phases.take(
            ambiguity, axis=0
        )
        waves = chirps.reshape(-1, len(self._ambiguity_phases), 1) * rx[:, None]
        return waves.reshape(*shape, waves.shape[1] * waves.shape[2])

    def _peaks(self, snapshots: Complexes, noise: Floats) -> tuple[Ints, Floats, Floats]:
        """Return the best beams (ambiguities, cells), the power around them, and uncertainty in
        W."""
        (rows, width), channels = self._shape, snapshots.shape[1]
        (preference, log_prior), beams = self._weighting, None
        if (sectors := self._beams.likely_columns(snapshots)) is None:
            power = self._beams(snapshots)
        else:
            columns = sectors.reshape(len(sectors), sectors.shape[1] * sectors.shape[2])
            power = self._beams(snapshots, columns)
            beams = np.arange(0, rows * width, width, like=power)[:, None] + columns[:, None]
            beams, width = beams.reshape(len(power), 1, power.shape[2]), columns.shape[1]
            preference, log_prior = preference.take(beams), log_prior.take(beams)
            # A sector's outermost beams, too, are used only for interpolation.
            log_prior.reshape(-1, sectors.shape[2])[:, :: sectors.shape[2] - 1] = -np.inf
        total = mean_power(snapshots) * (channels / self.signature_energy)
        unexplained = np.maximum(total - MAX_STRADDLE_LOSS * power.max(axis=(1, 2)), 0)
        # Keep this above zero, so that an empty cell also avoids the outermost beams.
        uncertainty = noise + unexplained / max(channels - 1, 1) + TINY
        posterior = power * preference
        posterior += uncertainty[:, None, None] * log_prior
        best = posterior.argmax(axis=2).T
        starts = np.arange(0, power.size, rows * width, like=power).reshape(power.shape[:2]).T
        down, across = self._stencil
        around = power.take(down * width + across + (best + starts).copy())
        if beams is not None:
            best = beams.take(best + np.arange(0, beams.size, rows * width, like=power))
        return best, around, uncertainty


def _beam_cosines(aperture: float, limit: float) -> Floats:
    """Direction cosines of beams from -limit to limit, and one more at each end."""
    if aperture < LEAST_APERTURE:
        return np.zeros(1)
    count = max(math.ceil(BEAMS_PER_WIDTH * aperture * limit), 4)
    return limit * (np.arange(-count - 1, count + 2) / count)


def _interpolate_peak(power: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the peak's offsets, down and across, and its power in patches (3 or 1, 3 or 1, ...).

    This takes one Newton step on power^(1/5), in which the main lobe of a sinc is a parabola to
    sixth order.
    """
    centre = np.maximum(power[len(power) // 2, power.shape[1] // 2], TINY)
    z = np.broadcast_to((power / centre) ** np.float32(0.2), (3, 3, *centre.shape))
    down, across = (z[2, 1] - z[0, 1]) / 2, (z[1, 2] - z[1, 0]) / 2
    # Bounded so that a flat axis, a ridge or a saddle gives a short step uphill.
    dd = np.maximum(2 * z[1, 1] - z[2, 1] - z[0, 1], np.maximum(abs(down) / 2, 1e-6))
    aa = np.maximum(2 * z[1, 1] - z[1, 2] - z[1, 0], np.maximum(abs(across) / 2, 1e-6))
    max_cross_term = 0.9 * np.sqrt(dd * aa)
    da = np.clip((z[0, 2] + z[2, 0] - z[0, 0] - z[2, 2]) / 4, -max_cross_term, max_cross_term)
    determinant = dd * aa - da**2
    step_down = np.clip((aa * down - da * across) / determinant, -1, 1)
    step_across = np.clip((dd * across - da * down) / determinant, -1, 1)
    rise = (down * step_down + across * step_across) / 2
    return step_down, step_across, centre * (1 + rise) * np.square(np.square(1 + rise))
