"""Check every sequence before any is made, and estimate the data set's size."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from radar_sim_ros.dataset.manifest import Manifest, SequenceInfo, versions
from radar_sim_ros.dataset.sampling import SampledScenario, ScenarioSampler
from radar_sim_ros.dataset.template import Template
from radar_sim_ros.products import PRODUCTS
from radar_sim_ros.workers.handover import Handover
from radar_sim_ros.workers.pool import WorkerPool

Checked = tuple[SequenceInfo, float]
"""A sequence's entry in the manifest, and its relative size."""


@dataclass(frozen=True, eq=False)
class Plan:
    manifest: Manifest
    relative_sizes: Sequence[float]
    """For each sequence, a number proportional to the bytes of its frames."""

    def frames(self, indices: Iterable[int]) -> int:
        return sum(sum(self.manifest.sequences[index].frames.values()) for index in indices)

    def size(self, indices: Sequence[int], fixed_bytes: float, frame_bytes: float) -> float:
        """Estimate the bytes of these sequences, from the measured bytes of the first."""
        scale = frame_bytes * self.frames(indices[:1]) / self.relative_sizes[indices[0]]
        return sum(fixed_bytes + scale * self.relative_sizes[index] for index in indices)


class SequenceChecker:
    def __init__(self, sampler: ScenarioSampler | Template) -> None:
        self._sampler = ScenarioSampler(sampler) if isinstance(sampler, Template) else sampler

    def check(self, index: int) -> Checked:
        sampled, split = self._sampler.draw(index), self._sampler.template.options.split(index)
        seed, frames, digest = sampled.scenario.seed, sampled.frames, sampled.digest
        info = SequenceInfo(index=index, split=split, seed=seed, frames=frames, digest=digest)
        return info, _relative_size(sampled)


def checked_sequences(sampler: ScenarioSampler, in_process: bool) -> Generator[Checked, None, None]:
    """Sample and check each sequence, in order. Workers take over if that is faster."""
    count = sampler.template.options.sequences
    here: Callable[[Iterable[int]], Iterator[Checked]] = partial(
        map, SequenceChecker(sampler).check
    )
    if in_process:
        yield from here(range(count))
        return
    with WorkerPool(f"{__name__}:SequenceChecker", sampler.template) as pool:
        there = partial(pool.submit, "check")
        yield from Handover[int](pool, here, there, lambda done: count - done).results(range(count))


def plan(template: Template, checked: Iterable[Checked]) -> Plan:
    sequences, relative_sizes = zip(*checked, strict=True)
    manifest = Manifest(
        versions=versions(),
        seed=template.seed,
        options=template.options,
        scenario=template.values,
        sequences=sequences,
    )
    return Plan(manifest, relative_sizes)


def _relative_size(sampled: SampledScenario) -> float:
    return sum(
        sampled.frames[radar.name]
        * (
            math.prod(radar.sensor.cube_shape)
            if any(PRODUCTS[name].axes for name in radar.outputs)
            else 1
        )
        for radar in sampled.scenario.radars
    )
