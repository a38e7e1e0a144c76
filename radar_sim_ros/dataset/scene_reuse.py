"""Simulators that share one scene for as long as its residents stay the same."""

from collections.abc import Collection, Hashable, Sequence
from functools import partial

from radar_sim_ros.dataset.sampling import SampledScenario
from radar_sim_ros.propagation.geometry.world import World
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator


class SceneCache:
    """Visitors enter a new world as they do a kept one, so frames do not show which it was."""

    def __init__(self) -> None:
        self._key: Hashable = None
        self._world: World | None = None
        self._sequence_objects = range(0)

    def simulator(self, sampled: SampledScenario) -> Simulator:
        """It takes the scene from the one before, which must not be used again."""
        return Simulator(sampled.scenario, sampled.models, partial(self._world_for, sampled))

    def _world_for(
        self,
        sampled: SampledScenario,
        models: Sequence[Model],
        states: Sequence[State],
        movable: Collection[int],
    ) -> World:
        count = sampled.shared_objects
        moving = {index for index in movable if index < count}
        places = (
            None if index in moving else (state.position.tobytes(), state.rotation.tobytes())
            for index, state in enumerate(states[:count])
        )
        key = tuple(models[:count]), tuple(places), tuple(sampled.scenario.materials)
        # Set aside, so that an interruption cannot leave it half changed.
        world, self._world = self._world if key == self._key else None, None
        if world is None:
            world = World(models[:count], states[:count], moving)
        else:
            for index in self._sequence_objects:
                world.despawn(index)
        self._sequence_objects = range(count, len(models))
        for index in self._sequence_objects:
            world.spawn(index, models[index])
        self._key, self._world = key, world
        return world
