from dataclasses import replace

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from recording.made import frame_of, scenario_of

from radar_sim_ros.frame import POINT
from radar_sim_ros.plots import colours
from radar_sim_ros.plots.panels import CloudPanel


def test_an_unfolded_speed_that_would_alias_to_zero_is_not_drawn_as_still():
    scenario, points = scenario_of(), np.zeros(2, POINT)
    sensor = scenario.radar().sensor
    points["x"] = points["range"] = 5
    points["velocity"] = points["compensated_velocity"] = 0, -2 * sensor.max_velocity
    panel = CloudPanel(*Figure().subplots(1, 2), sensor)
    _, dots = panel.update(replace(frame_of(scenario, 0), points=points))
    assert [tuple(face) == to_rgba(colours.STILL) for face in dots.get_facecolor()] == [True, False]
