"""Reuse one scene between sequences, for as long as the shared objects stay the same."""

from collections.abc import Collection, Hashable, Sequence
from functools import partial

from radar_sim_ros.dataset.sampling import SampledScenario
from radar_sim_ros.propagation.geometry.world import World
from radar_sim_ros.scene.model import Model
from radar_sim_ros.scene.motion import State
from radar_sim_ros.simulator import Simulator


class SceneCache:
    """Keeps the last sequence's `World`.

    A sequence's own objects are spawned in the same way in a new world and in a reused one, so
    reuse does not change the frames.
    """

    def __init__(self) -> None:
        self._key: Hashable = None
        self._world: World | None = None
        self._sequence_objects = range(0)

    def simulator(self, sampled: SampledScenario) -> Simulator:
        """Return a simulator that takes over the scene. The previous one must not be used again."""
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
        # Empty the cache first, so that an interruption cannot leave a half-changed world in it.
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
