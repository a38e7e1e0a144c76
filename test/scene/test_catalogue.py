import numpy as np
import pytest
from scipy.constants import c, epsilon_0

from radar_sim_ros.base.backend import rt
from radar_sim_ros.errors import UserError
from radar_sim_ros.scene.catalogue import BUILT_IN, resolve_material
from radar_sim_ros.scene.materials import Material

BANDS = (24e9, 60e9, 76e9, 81e9)


def permittivity(material, frequency):
    return material.permittivity - 1j * material.conductivity / (2 * np.pi * frequency * epsilon_0)


def backscatter(name, cosine, polarization):
    """sigma / area = 4 S^2 |Gamma|^2 cos^2(theta) of a Lambertian half-space, at 77 GHz."""
    material = resolve_material(name, {}, 77e9)
    eps = permittivity(material, 77e9)
    root = np.sqrt(eps - 1 + cosine**2)
    near = cosine * (eps if polarization == "TM" else 1)
    return 4 * (material.scattering * abs((near - root) / (near + root)) * cosine) ** 2


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_is_lossy_in_every_band_and_has_no_jump_between_them(name):
    materials = [resolve_material(name, {}, f) for f in np.geomspace(BANDS[0], BANDS[-1], 60)]
    values = np.array([(m.permittivity, m.conductivity) for m in materials])
    assert (values > 0).all()
    assert np.abs(np.diff(np.log(values), axis=0)).max() < 0.1


@pytest.mark.parametrize(("name", "frequency"), [("concrete", 77e9), ("brick", 24e9)])
def test_itu_materials_are_sionnas_where_it_defines_them(name, frequency):
    ours = resolve_material(name, {}, frequency)
    theirs = rt.radio_materials.itu.itu_material(name, frequency)
    assert (ours.permittivity, ours.conductivity) == pytest.approx(theirs)


def test_every_itu_solid_that_a_sionna_scene_can_name_is_built_in():
    assert set(rt.radio_materials.itu.ITU_MATERIALS_PROPERTIES) - set(BUILT_IN) == {"vacuum"}


@pytest.mark.parametrize("name", ["concrete", "brick", "marble", "asphalt", "soil", "clothing"])
@pytest.mark.parametrize("frequency", BANDS)
def test_walls_roads_and_people_are_opaque(name, frequency):
    material = resolve_material(name, {}, frequency)
    decay = -2 * np.pi * frequency / c * np.sqrt(permittivity(material, frequency)).imag
    assert 2 * 8.686 * decay * material.thickness > 35


@pytest.mark.parametrize("key", [{"scattering": 0.3}, {"xpd": 0.1}, {"pattern": "directive"}])
def test_an_rms_height_excludes_sionnas_diffuse_keys(key):
    with pytest.raises(ValueError, match="rms_height sets the diffuse echo by itself"):
        Material(rms_height=1e-3, **key)


def test_a_pedestrians_diffuse_rcs_averages_minus_8_to_minus_3_dbsm(load):
    rcs = np.zeros(12)
    turn = np.linspace(0, 2 * np.pi, len(rcs), endpoint=False)
    looks = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    for surface in load(asset="pedestrian").links[0].surfaces:
        a, b, d = surface.vertices[surface.triangles.T]
        normals = np.cross(b - a, d - a) / 2
        areas = np.linalg.norm(normals, axis=1)
        cosines = np.maximum(looks @ normals.T / areas, 0)
        rcs += backscatter(surface.material, cosines, "TE") @ areas
    assert -8 < 10 * np.log10(rcs.mean()) < -3


def test_a_vehicles_materials_share_one_pattern_so_that_kernels_evaluate_it_once():
    materials = [resolve_material(name, {}, 77e9) for name in BUILT_IN]
    lobed = [m for m in materials if m.pattern != "lambertian"]
    assert len(lobed) == 3
    assert len({(m.pattern, m.alpha_r, m.alpha_i, m.forward_share) for m in lobed}) == 1


def test_a_scenarios_material_overrides_the_built_in_of_the_same_name():
    own = Material(permittivity=2.0)
    assert resolve_material("metal", {"metal": own}, 77e9) is own
    assert resolve_material(own, {}, 77e9) is own
    assert resolve_material("metal", {}, 77e9).scattering == 0


def test_a_misspelt_material_gets_the_nearest_name():
    with pytest.raises(UserError, match="unknown material 'concret'; did you mean 'concrete'"):
        resolve_material("concret", {}, 77e9)
