"""Check every sequence before any is made, and estimate the data set's size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from radar_sim_ros.dataset.manifest import Manifest, SequenceInfo, versions
from radar_sim_ros.dataset.sampling import SampledScenario, ScenarioSampler
from radar_sim_ros.products import PRODUCTS


@dataclass(frozen=True, eq=False)
class Plan:
    manifest: Manifest
    relative_sizes: list[float]
    """For each sequence, a number proportional to the bytes of its frames."""

    def frames(self, indices: Iterable[int]) -> int:
        return sum(sum(self.manifest.sequences[index].frames.values()) for index in indices)

    def size(self, indices: Sequence[int], fixed_bytes: float, frame_bytes: float) -> float:
        """Estimate the bytes of these sequences, from the measured bytes of the first."""
        scale = frame_bytes * self.frames(indices[:1]) / self.relative_sizes[indices[0]]
        return sum(fixed_bytes + scale * self.relative_sizes[index] for index in indices)


def plan(sampler: ScenarioSampler, indices: Iterable[int]) -> Plan:
    """Sample and check each sequence, and keep only its manifest entry and relative size."""
    template, sequences, relative_sizes = sampler.template, [], []
    for index in indices:
        sampled, split = sampler.draw(index), template.options.split(index)
        seed, frames = sampled.scenario.seed, sampled.frames
        sequences.append(
            SequenceInfo(index=index, split=split, seed=seed, frames=frames, digest=sampled.digest)
        )
        relative_sizes.append(_relative_size(sampled))
    manifest = Manifest(
        versions=versions(),
        seed=template.seed,
        options=template.options,
        scenario=template.values,
        sequences=tuple(sequences),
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
