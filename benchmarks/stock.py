"""A scenario simulated the plain way: Sionna's stock `PathSolver` and a NumPy matrix product.

It gets the same triangles and materials as ours. Each choice favours it: one batched scene update,
one antenna pair in the solver, and only the paths in view and in range passed on to synthesis.
"""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from radar_sim_ros.base.arrays import Complexes, Floats
from radar_sim_ros.base.backend import dr, rt
from radar_sim_ros.base.device import HOST, Device
from radar_sim_ros.propagation.geometry.trees import mitsuba_mesh
from radar_sim_ros.propagation.paths import Paths
from radar_sim_ros.scene.catalogue import resolve_material
from radar_sim_ros.scene.materials import Material
from radar_sim_ros.scene.model import join_triangles
from radar_sim_ros.sensor import Sensor, Waveform
from radar_sim_ros.sensor.waveform import SPEED_OF_LIGHT
from radar_sim_ros.simulator import Simulator

KINDS = np.zeros(9, np.uint8)
KINDS[[1, 2, 4, 8]] = 1, 2, 3, 4
"""Sionna's interaction flags as our `Interaction`s."""


class Stock:
    def __init__(self, simulator: Simulator, deterministic: bool = False) -> None:
        self._scenario, self._models = simulator.scenario, simulator.models
        self._radar = self._scenario.radar()
        self._settings = self._radar.solver
        self._solver = rt.PathSolver(deterministic=deterministic)
        waveform, antennas = self._radar.sensor.waveform, self._radar.sensor.antennas

        self._scene = scene = rt.load_scene()
        scene.frequency = waveform.centre_frequency
        scene.tx_array = scene.rx_array = rt.PlanarArray(
            num_rows=1, num_cols=1, pattern="iso", polarization=antennas.polarization
        )
        scene.add(rt.Transmitter("tx", position=[0, 0, 0]))
        scene.add(rt.Receiver("rx", position=[0, 0, 0]))

        # One Sionna object for each material of each of ours.
        self._parts: dict[tuple[int, Any], rt.SceneObject] = {}
        materials: dict[Any, rt.RadioMaterial] = {}
        poses = self._scenario.scripted_poses(0)
        for index, model in enumerate(self._models):
            surfaces = [surface for link in model.links for surface in link.surfaces]
            for key, vertices in self._vertices(index, poses, 0.0).items():
                if key not in materials:
                    own = resolve_material(key, self._scenario.materials, waveform.centre_frequency)
                    materials[key] = _radio_material(f"material{len(materials)}", own, waveform)
                faces = join_triangles([s for s in surfaces if s.material == key])
                self._parts[index, key] = rt.SceneObject(
                    mitsuba_mesh(vertices, faces),
                    name=f"part{len(self._parts)}",
                    radio_material=materials[key],
                )
        scene.edit(add=list(self._parts.values()))

    def _vertices(self, index: int, poses: Any, time: float) -> dict[Any, Floats]:
        model = self._models[index]
        state = self._scenario.locate(self._scenario.objects[index].name, poses)
        pieces: dict[Any, list[Floats]] = {}
        for link, vertices in zip(model.links, model.posed(state, time), strict=True):
            ends = np.cumsum([len(surface.vertices) for surface in link.surfaces])
            for surface, own in zip(link.surfaces, np.split(vertices, ends[:-1]), strict=True):
                pieces.setdefault(surface.material, []).append(own)
        return {key: np.concatenate(own) for key, own in pieces.items()}

    def update(self, frame: int, antenna_offset: Any = (0, 0, 0)) -> None:
        """Move everything to the frame's middle, with TX at +`antenna_offset` and RX opposite."""
        time = self._radar.pose_times(frame)[1]
        self.move(
            time, self._scenario.scripted_poses(time), antenna_offset, set_velocities=frame == 0
        )

    def move(
        self, time: int, poses: Any, antenna_offset: Any = (0, 0, 0), set_velocities: bool = False
    ) -> None:
        parameters = self._scene.mi_scene_params
        for index, item in enumerate(self._scenario.objects):
            if item.scripted:
                for key, vertices in self._vertices(index, poses, time / 1e9).items():
                    part = self._parts[index, key]
                    name = f"{part.mi_mesh.id()}.vertex_positions"
                    parameters[name] = vertices.astype(np.float32).ravel()
                    if set_velocities:
                        part.velocity = list(item.velocity)
        parameters.update()
        self._pose = pose = self._scenario.locate(self._radar.name, poses)
        for name, side in (("tx", 1), ("rx", -1)):
            device = self._scene.get(name)
            device.position = pose.to_parent(side * np.array(antenna_offset)).tolist()
            device.orientation = Rotation.from_matrix(pose.rotation).as_euler("ZYX").tolist()
            device.velocity = pose.velocity.tolist()
        dr.sync_thread()

    def trace(self, **switches: Any) -> Paths:
        """Shoot over the whole sphere, as densely as ours does in the field of view."""
        settings, sensor = self._settings, self._radar.sensor
        half_azimuth, half_elevation = np.radians(settings.fov_deg or (180, 180)) / 2
        rays = round(settings.rays * np.pi / (half_azimuth * np.sin(half_elevation)))
        options = {
            "max_depth": settings.max_depth,
            "samples_per_src": rays,
            "max_num_paths_per_src": max(2 * rays, 10**6),
            "los": False,
            "specular_reflection": settings.specular,
            "diffuse_reflection": settings.diffuse,
            "refraction": settings.transmission,
        }
        found = self._solver(self._scene, **(options | switches))

        delay = found.tau.numpy().ravel().astype(float)
        max_range = settings.max_range or sensor.waveform.max_range
        keep = np.flatnonzero(
            found.valid.numpy().ravel() & (delay * SPEED_OF_LIGHT < 2 * max_range)
        )
        directions, gain = [], np.ones(len(keep))
        for theta, phi in ((found.theta_t, found.phi_t), (found.theta_r, found.phi_r)):
            theta, phi = theta.numpy().ravel()[keep], phi.numpy().ravel()[keep]
            world = np.stack(
                [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
            )
            directions.append(direction := world.T @ self._pose.rotation)
            azimuth, elevation = (
                np.arctan2(direction[:, 1], direction[:, 0]),
                np.arcsin(direction[:, 2].clip(-1, 1)),
            )
            in_view = (np.abs(azimuth) <= half_azimuth) & (np.abs(elevation) <= half_elevation)
            gain *= np.sqrt(sensor.antennas.pattern.gain(azimuth, elevation)) * in_view
        real, imag = (part.numpy().ravel()[keep] for part in found.a)
        kinds = KINDS[found.interactions.numpy().reshape(options["max_depth"], -1).T[keep]]
        return Paths(
            amplitude=((real - 1j * imag) * gain).astype(np.complex64),
            delay=delay[keep],
            range_rate=-found.doppler.numpy().ravel()[keep] * sensor.waveform.wavelength / 2,
            departure=directions[0],
            arrival=directions[1],
            kinds=kinds,
            objects=np.zeros(kinds.shape, np.int32),
            points=np.zeros((*kinds.shape, 3), np.float32),
        )[gain > 0]


def _radio_material(name: str, material: Material, waveform: Waveform) -> rt.RadioMaterial:
    lobes = {
        "lambertian": {},
        "directive": {"alpha_r": material.alpha_r},
        "backscattering": {
            "alpha_r": material.alpha_r,
            "alpha_i": material.alpha_i,
            "lambda_": material.forward_share,
        },
    }
    return rt.RadioMaterial(
        name,
        thickness=material.thickness,
        relative_permittivity=material.permittivity,
        conductivity=material.conductivity,
        scattering_coefficient=material.scattering_at(waveform.wavelength),
        xpd_coefficient=material.xpd,
        scattering_pattern=material.pattern,
        **lobes[material.pattern],
    )


def matrix_product(
    paths: Paths, sensor: Sensor, block: int = 8192, device: Device = HOST
) -> Complexes:
    """The cube as (samples x paths) @ (paths x chirps channels), in complex64; no range walk."""
    waveform, antennas, put = sensor.waveform, sensor.antennas, device.put
    fast = put(np.arange(waveform.samples)[:, None] / waveform.sample_rate)
    slow = put(np.arange(waveform.chirps) * sensor.chirp_period - sensor.frame_duration / 2)
    tx, rx = np.divmod(np.arange(sensor.channels), len(antennas.rx))
    out, back, lag = map(put, (np.array(antennas.tx)[tx].T, np.array(antennas.rx)[rx].T, tx))
    adc = put(np.zeros((waveform.samples, waveform.chirps * sensor.channels), np.complex64))
    fields = paths.amplitude, paths.delay, paths.range_rate, paths.departure, paths.arrival

    def phasor(cycles: Floats) -> Complexes:
        return np.exp(cycles.astype(np.float32) * np.complex64(2j * np.pi))

    for start in range(0, len(paths), block):
        amplitude, delay, rate, departure, arrival = (put(f[start : start + block]) for f in fields)
        doppler = 2 * rate[:, None] / waveform.wavelength
        nearer = departure @ out + arrival @ back
        carrier = (waveform.start_frequency - waveform.slope * delay / 2) * delay % 1
        array = phasor(doppler * lag * waveform.chirp_interval - nearer / waveform.wavelength)
        array *= (amplitude * phasor(carrier))[:, None]
        right = phasor(doppler * slow)[:, :, None] * array[:, None, :]
        adc += phasor(fast * (waveform.slope * delay)) @ right.reshape(len(delay), -1)
    return device.get(adc.reshape(sensor.cube_shape) * np.float32(sensor.tx_power**0.5))
