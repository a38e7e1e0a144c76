import re
from pathlib import Path

from radar_sim_ros import Simulator
from radar_sim_ros.backend import ON_GPU, dr
from radar_sim_ros.propagation.geometry import trees

DEMO = Path(__file__).parents[2] / "config/demo.yaml"
CAST = re.compile(r"call void %\w+\(ptr %\w+, ptr (%\w+), ptr %\w+_ctx")
"""A call to Embree in a kernel's code, and its scene."""


def test_new_frames_run_the_kernels_of_earlier_ones():
    """A count that got into a kernel's code would cost a compile and a cache file every frame."""
    simulator, seen, fresh = Simulator(DEMO), set(), []
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        for index in range(12):
            simulator.paths(index)
            run = {kernel["hash"] for kernel in dr.kernel_history([dr.KernelType.JIT])}
            fresh.append(len(run - seen))
            seen |= run
    assert fresh[0] > 20
    # A first path of some kind still brings its own.
    assert fresh[2:].count(0) >= 6


def test_casting_keeps_to_what_optix_allows(monkeypatch):
    """It drops the second scene of a kernel, and builds a group's tree for its first scene only."""
    plugin, given = trees._plugin, []

    def watched(kind, children, **values):
        if kind == "scene":
            given.extend(children)
        return plugin(kind, children, **values)

    monkeypatch.setattr(trees, "_plugin", watched)
    simulator = Simulator(DEMO)
    simulator.paths(0)
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        simulator.paths(1)
        kernels = dr.kernel_history([dr.KernelType.JIT])
    assert len(set(map(id, given))) == len(given) > 10
    if not ON_GPU:
        scenes = [len(set(CAST.findall(kernel["ir"].read()))) for kernel in kernels]
        assert max(scenes) == 1
