"""Prepared meshes are reused, in a process and from disk, and reuse changes nothing."""

import os
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakValueDictionary

import numpy as np
import pytest
import trimesh

from radar_sim_ros.propagation.geometry import mesh_cache
from radar_sim_ros.propagation.geometry.mesh import prepare
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.model import Link, Surface


def ball(radius=1.0, material="metal"):
    mesh = trimesh.creation.icosphere(2, radius)
    return Link((Surface("ball", material, np.array(mesh.vertices), np.array(mesh.faces)),))


@pytest.fixture
def made(monkeypatch, tmp_path):
    """The links that have been prepared. Every mesh counts as large, and none stays in memory."""
    links = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(mesh_cache, "LARGE_MESH", 0)
    monkeypatch.setattr(mesh_cache, "_in_use", WeakValueDictionary())
    monkeypatch.setattr(mesh_cache, "prepare", lambda link: links.append(link) or prepare(link))
    return links


def files():
    return sorted(mesh_cache.cache_folder("meshes").glob("*.mesh"))


def assert_prepared(link):
    arrays = (mesh_cache._arrays(own) for own in (mesh_cache.prepared(link), prepare(link)))
    for cached, fresh in zip(*arrays, strict=True):
        np.testing.assert_array_equal(cached, fresh, strict=True)


def test_equal_links_share_a_mesh_until_newer_ones_push_it_out(monkeypatch):
    monkeypatch.setattr(mesh_cache, "_recent", OrderedDict())
    monkeypatch.setattr(mesh_cache, "RECENT_FACES", 700)
    first = mesh_cache.prepared(ball())
    assert mesh_cache.prepared(ball()) is first
    others = [mesh_cache.prepared(link) for link in (ball(1.001), ball(material="car_paint"))]
    assert first not in others
    mesh_cache.forget_old_meshes()
    assert list(mesh_cache._recent.values()) == others


@pytest.mark.parametrize("build", [ball, lambda: ASSETS["car"].build().links[0]])
def test_a_mesh_from_disk_equals_a_fresh_one(made, build):
    assert_prepared(build())
    assert_prepared(build())
    assert (len(made), len(files())) == (1, 1)


def test_changed_code_does_not_use_an_old_file(made, monkeypatch):
    mesh_cache.prepared(ball())
    monkeypatch.setattr(mesh_cache, "_code_version", lambda: "newer")
    mesh_cache.prepared(ball())
    assert len(made) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: bytes(4), lambda b: b[:-999], lambda b: b[:999] + b"?" + b[1000:]],
    ids=["empty", "zeros", "truncated", "changed"],
)
def test_a_damaged_file_is_made_again(made, damage):
    mesh_cache.prepared(ball())
    (path,) = files()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert_prepared(ball())
    assert path.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_done_without(made, tmp_path):
    (tmp_path / "radar_sim_ros").write_text("a file where the folder would be")
    assert_prepared(ball())
    assert len(made) == 1


def test_the_file_used_longest_ago_makes_room(made, monkeypatch):
    mesh_cache.prepared(ball(1))
    mesh_cache.prepared(ball(2))
    monkeypatch.setattr(mesh_cache, "MAX_BYTES", 2.5 * files()[0].stat().st_size)
    for path in files():
        os.utime(path, (0, 0))
    for radius in (1, 3, 1):
        mesh_cache.prepared(ball(radius))
    assert (len(made), len(files())) == (3, 2)


def test_of_those_that_need_a_mesh_at_once_one_prepares_it(made):
    with ThreadPoolExecutor(4) as pool:
        meshes = list(pool.map(lambda link: mesh_cache._by_way_of_disk(link, "ab"), [ball()] * 4))
    assert (len(made), {len(mesh.faces) for mesh in meshes}) == (1, {320})
