"""The echoes in a cube, as a coherent sum over paths."""

import numpy as np

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.compiler import ops
from radar_sim_ros.base.compiler.ops import Array, Value
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.base.thread_pool import Map, pool_size
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.sensor import Sensor
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.synthesis.grid import Sampling, grid_for
from radar_sim_ros.synthesis.groups import Group, Groups


def sum_echoes(
    paths: Paths,
    sensor: Sensor,
    chirps: range | None = None,
    explicit: bool = False,
    gains: Complexes | None = None,
    device: Device = HOST,
) -> Complexes:
    """Use an `EchoSum` once."""
    chirps = chirps or range(sensor.waveform.chirps)
    return EchoSum(sensor, len(chirps), explicit, gains, device)(paths, chirps.start)


class EchoSum:
    """Sums the echoes in a block of `chirps`, which is a frame or a part of one.

    An `explicit` array sees curved wavefronts. `gains` (tx, rx) are the channels' errors.
    """

    def __init__(
        self, sensor: Sensor, chirps: int, explicit: bool, gains: Complexes | None, device: Device
    ) -> None:
        self._sensor, self._chirps, self._device, waveform = sensor, chirps, device, sensor.waveform
        # A transmitter that is off in most chirps is sampled only in its own. With a pause after
        # each round, only the chirps of one slot are evenly spaced, so each slot is sampled alone.
        self._stride = stride = sensor.slots if waveform.mimo == "tdm" or sensor.pause else 1
        period = stride * waveform.chirp_interval + sensor.pause
        self._sampling = Sampling(
            samples=waveform.samples,
            chirps=chirps * sensor.slots // stride,
            sweep=waveform.slope / waveform.sample_rate / waveform.centre_frequency,
            tick=1 / (waveform.sample_rate * period),
            period=period,
        )
        self._groups = Groups(sensor, self._sampling, explicit, device)
        self._n_rx = n_rx = len(sensor.antennas.rx)
        code = sensor.code
        senders = np.nonzero(code.reshape(-1, stride, code.shape[1]).any(axis=0))
        self._slot, self._tx = (own.repeat(n_rx) for own in senders)
        self._rx = np.arange(len(self._tx)) % n_rx
        steps = (np.arange(len(code))[:, None] + self._slot) % len(code)
        self._weights = device.put(code[steps, self._tx].astype(np.complex64, order="C"))
        """(round length, channels) the MIMO code, by the step at which a sampled chirp begins."""
        self._places = device.put(self._slot * n_rx + self._rx)
        self._channels = self._table(gains)

    def __call__(self, paths: Paths, first: int = 0, parallel: Map = map) -> Complexes:
        """Return (samples, chirps, channels) in sqrt(W) after the IF filters, on the device.

        The block begins at the chirp `first`, and `paths` are traced at its middle. `parallel` maps
        over runs of channels.
        """
        sampling, device = self._sampling, self._device
        shape = sampling.samples, sampling.chirps, self._stride * self._n_rx
        tdm, parallel = self._sensor.waveform.mimo == "tdm", map if device.is_gpu else parallel
        adc = None
        for group in self._groups(paths):
            runs = self._runs(group, 1 if parallel is map or group.brief else pool_size())
            if adc is None and tdm and not group.brief:  # Most cubes have only this group.
                adc = device.empty(shape, np.complex64)
                blocks = [adc[:, :, run] for run in runs]
                list(parallel(self._echoes, [group] * len(runs), runs, blocks))
                continue
            adc = device.zeros(shape, np.complex64) if adc is None else adc
            sums = parallel(self._echoes, [group] * len(runs), runs)
            for run, block in zip(runs, sums, strict=True):
                if tdm:
                    adc[:, :, run] += block
                else:
                    self._add_coded(adc, block, run, first)
        adc = device.zeros(shape, np.complex64) if adc is None else adc
        return adc.reshape(sampling.samples, self._chirps, -1)

    def _runs(self, group: Group, threads: int) -> list[slice]:
        """Halve the runs of channels while there are threads to spare.

        No bit depends on this, so long as each run fills whole vectors of four.
        """
        count = len(self._tx)
        step = min(group.sum.channels_at_once, count)
        while step % 8 == 0 and count % step == 0 and 2 * count <= threads * step:
            step //= 2
        return [slice(start, start + step) for start in range(0, count, step)]

    def _echoes(self, group: Group, run: slice, block: Complexes | None = None) -> Complexes:
        """Return (samples, chirps, a `run` of channels), in `block` if that is given."""
        device, channels = self._device, self._channels[:, run]
        if block is None:
            block = device.empty((*group.factor.shape, channels.shape[1]), np.complex64)
        cells = device.dft(group.sum(channels), 1, inverse=True)
        device.run(_take_chirps, block.shape[:2], cells, group.factor, block)
        return device.dft(block, 1) if group.brief else block

    def _add_coded(self, adc: Complexes, block: Complexes, run: slice, first: int) -> None:
        """Weight the transmitters' echoes by the MIMO code, and add them up in each receiver."""
        code = self._weights[:, run], first * self._sensor.slots, self._stride
        self._device.run(_add_by_code, block.shape[:2], block, *code, self._places[run], adc)

    def _table(self, gains: Complexes | None) -> Floats:
        """Return a row for each field of `Channels`."""
        waveform, antennas = self._sensor.waveform, self._sensor.antennas
        tx, rx = np.array(antennas.tx)[self._tx], np.array(antennas.rx)[self._rx]
        gain = np.ones(len(tx)) if gains is None else gains[self._tx, self._rx]
        lag = (self._slot - (self._stride - 1) / 2) * waveform.chirp_interval
        beat_per_metre = waveform.slope / waveform.sample_rate / SPEED_OF_LIGHT
        rows_per_metre = np.full(len(tx), beat_per_metre * grid_for(self._sampling).rows)
        return np.array([*tx.T, lag, *rx.T, gain.real, gain.imag, rows_per_metre], np.float32)


def _take_chirps(sample: Value, chirp: Value, cells: Array, factor: Array, block: Array) -> None:
    """The transform's result begins at the middle chirp, and is periodic."""
    source = cells[sample, ops.wrapped(chirp - block.shape[1] // 2, cells.shape[1])]
    for channel in ops.loop(block.shape[2]):
        block[sample, chirp, channel] = source[channel] * factor[sample, chirp]


def _add_by_code(
    sample: Value,
    chirp: Value,
    block: Array,
    weights: Array,
    first: Value,
    stride: Value,
    places: Array,
    adc: Array,
) -> None:
    own = weights[(first + chirp * stride) % weights.shape[0]]
    for channel in ops.loop(block.shape[2]):
        adc[sample, chirp, places[channel]] += block[sample, chirp, channel] * own[channel]
