import numpy as np

from radar_sim_ros.base.backend import mi
from radar_sim_ros.propagation.device.kernels import upload
from radar_sim_ros.propagation.geometry.caster import Segment
from radar_sim_ros.propagation.geometry.world import World
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.motion import State


def test_no_bundle_of_rays_along_an_axis_slips_through_a_wall():
    models = [ASSETS["box"].build((4, 4, 3)), ASSETS["corner_reflector"].build()]
    states = [State(position=np.array(place)) for place in ([0, 0.1, 0.05], [15.0, 0, 0])]
    caster = World(models, states, ()).snapshot(states, 0, State(), 0.004, 50).caster
    y, z = (
        np.random.default_rng(0).normal(size=(2, 1000, 100))
        * np.geomspace(1e-5, 0.01, 1000)[:, None]
    )
    direction = mi.Vector3f(*(upload(part, mi.Float) for part in (np.sqrt(1 - y**2 - z**2), y, z)))
    hit = caster.nearest(Segment(mi.Vector3f(0), direction, mi.Float(10)), bundled=True)
    assert np.isfinite(hit.distance.numpy()).all()
