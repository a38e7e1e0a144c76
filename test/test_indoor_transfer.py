import subprocess

import numpy as np
import pytest
import yaml
from PIL import Image

from radar_sim_ros import Simulator
from validation.checks import MissingData
from validation.indoor import radarhd, scoring
from validation.indoor.__main__ import TEMPLATE
from validation.indoor.channels import channel_gains, fit_channels
from validation.indoor.simulated import lidar_returns


def plate(distance, azimuth_deg):
    """A triangle, 0.4 m wide at the sensor's height, that faces it."""
    turn = np.exp(1j * np.radians(azimuth_deg))
    corners = (distance + np.array([-0.4j, 0.4j, 0])) * turn
    return np.column_stack([corners.real, corners.imag, [-1, -1, 1]])


def echo(distance, azimuth_deg):
    along = np.exp(2j * np.pi * np.arange(512) * distance / 21.59)
    return np.outer(along, np.exp(-1j * np.pi * np.arange(8) * np.sin(np.radians(azimuth_deg))))


def test_the_simulated_radar_and_lidar_show_a_target_in_the_same_cell():
    sensor = yaml.safe_load(TEMPLATE.read_text())["radars"][0]["sensor"]
    target = {"name": "target", "rcs_dbsm": 10, "position": [4, 3, 0]}
    frame = Simulator({"objects": [target], "radars": [{"name": "a", "sensor": sensor}]}).frame(0)
    image = radarhd.radar_image(frame.adc[:, 0])
    row, column = np.unravel_index(image.argmax(), image.shape)
    assert radarhd.RANGES[row] == pytest.approx(5, abs=0.05)
    returns = lidar_returns(np.array([plate(5, 36.87), plate(8, 36.87)]))
    assert returns @ [0.8, 0.6, 0] == pytest.approx(5, abs=1e-3)
    assert scoring.surfaces(radarhd.lidar_image(returns))[row, column]


def test_the_fitted_channel_errors_give_the_true_beam():
    errors = np.array([[1, -2, 0, 1, 0, 2, -1, -1], [10, 5, -15, -15, 15, 15, -5, -10]])
    gains = channel_gains(errors)
    images = [radarhd.radar_image(echo(4, azimuth) * gains) for azimuth in range(-40, 41, 3)]
    fitted = channel_gains(np.array(fit_channels(images)))
    beam, true, ideal = (
        np.roll(own, -own.argmax()) / own.max()
        for own in map(radarhd.beams, (fitted, gains, np.ones(8)))
    )
    assert np.abs(beam - true).max() < np.abs(ideal - true).max() / 2


def test_a_model_finds_the_surfaces_in_frames_that_are_read_from_a_clone(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    for number in range(16):
        place = random.uniform(2, 5), random.uniform(-40, 40)
        images = {
            "radar/R": radarhd.radar_image(echo(*place)),
            "lidar/L": radarhd.lidar_image(lidar_returns(plate(*place)[None])),
        }
        for name, image in images.items():
            path = tmp_path / radarhd.FOLDER / f"{name}_{1 + (number > 11)}_{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((255 * image).astype(np.uint8)).save(path)
    for command in ("init", "add .", "-c user.name=a -c user.email=a commit --no-gpg-sign -m a"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    first, second = (radarhd.measured_views(tmp_path, [run], 100) for run in (1, 2))
    assert (len(first), len(second)) == (12, 4)
    with pytest.raises(MissingData, match="lacks the runs"):
        radarhd.measured_views(tmp_path, [3], 100)
    monkeypatch.setattr(scoring, "CELLS", 40_000)
    training, test = (scoring.draw_cells(views, 0) for views in (first, second))
    assert scoring.trained_score([training], test, 0) > 20 * test.surface.mean()
