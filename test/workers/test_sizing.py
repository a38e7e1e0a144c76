import math
import os

import pytest

from radar_sim_ros import load_scenario
from radar_sim_ros.base import machine
from radar_sim_ros.workers import devices, sizing
from radar_sim_ros.workers.sizing import Workload, chosen_workers, runs_user_code, suitable_workers

GB = 10**9
RADAR = {"name": "front", "sensor": "awr1843"}


@pytest.mark.parametrize(
    ("cores", "cards", "frames", "scene", "expected"),
    [
        (16, [], 1000, 0.4, 16),
        (16, [], 3, 0.4, 1),
        (2, [], 50, 0.4, 1),
        (2, [], 1000, 0.4, 2),
        (16, [], 1000, 2, 6),
        (16, [], 1000, 20, 1),
        (16, ["a"], 1000, 0.4, 1),
        (16, ["a", "b"], 1000, 0.4, 2),
    ],
)
def test_workers_suit_the_cores_cards_job_and_16_gb(
    monkeypatch, cores, cards, frames, scene, expected
):
    monkeypatch.setattr(sizing, "usable_cores", lambda: cores)
    monkeypatch.setattr(sizing, "free_memory", lambda: 16 * GB)
    assert suitable_workers(Workload(frames, 0.1 * frames, 3, scene * GB), cards) == expected


def test_a_users_number_never_puts_two_workers_on_a_card():
    assert [chosen_workers(8, cards) for cards in ([], ["a"], ["a", "b"])] == [8, 1, 2]


@pytest.mark.parametrize(
    ("cores", "rays", "sensor", "extra", "hidden"),
    [
        (16, 10**5, "awr1843", True, True),
        (6, 10**5, "awr1843", True, False),
        (6, 10**5, "awr1843", False, True),
        (12, 10**5, "cascade", True, False),
        (12, 10**5, "cascade", False, True),
        (16, 10**7, "awr1843", False, False),
    ],
)
def test_a_gpu_is_hidden_where_the_cores_are_faster(
    monkeypatch, cores, rays, sensor, extra, hidden
):
    monkeypatch.setattr(devices, "find_spec", lambda _: extra)
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if "CUDA" not in k})
    monkeypatch.setattr(devices, "visible_cards", lambda: ["a"])
    monkeypatch.setattr(devices, "usable_cores", lambda: cores)
    scenario = load_scenario(
        {"objects": [], "radars": [RADAR | {"sensor": sensor}], "solver": {"rays": rays}}
    )
    devices.choose_device(scenario)
    assert os.environ.get(devices.VISIBLE) == ("" if hidden else None)
    os.environ[devices.VISIBLE] = "1"
    devices.choose_device(scenario)
    assert os.environ[devices.VISIBLE] == "1"


def test_a_users_effect_counts_as_code_that_may_keep_state():
    effects = [{"code": "math", "name": "hypot"}]
    scenarios = ({"objects": [], "radars": [RADAR | keys]} for keys in ({}, {"effects": effects}))
    assert [runs_user_code(load_scenario(scenario)) for scenario in scenarios] == [False, True]


@pytest.mark.parametrize(
    ("groups", "files", "quota", "free"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/b/memory.max": "max"}, math.inf, 8192),
        (
            "0::/a/b",
            {"a/cpu.max": "250000 100000", "a/memory.max": "5000", "a/memory.current": "3000"}
            | {"a/memory.stat": "anon 1\ninactive_file 500"},
            3,
            2500,
        ),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "100000\n", "cpu,cpuacct/cpu.cfs_period_us": "50000\n"}
            | {"memory/memory.limit_in_bytes": "5000", "memory/memory.usage_in_bytes": "4000"}
            | {"memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200"},
            2,
            1200,
        ),
    ],
)
def test_the_limits_of_a_control_group_and_of_those_above_it_hold(
    tmp_path, monkeypatch, groups, files, quota, free
):
    for name, text in (files | {"self/cgroup": groups, "meminfo": "MemAvailable: 8 kB"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "PROC", tmp_path)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    assert (machine.cpu_quota.__wrapped__(), machine.free_memory()) == (quota, free)
