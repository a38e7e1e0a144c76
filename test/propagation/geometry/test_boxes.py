import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_sim_ros.propagation.geometry.boxes import Boxes


@pytest.mark.parametrize("fov_deg", [(10, 10), (120, 40), (180, 180), (270, 60), (360, 180)])
def test_only_boxes_wholly_out_of_view_are_said_to_be_and_most_of_those_are(fov_deg):
    rng = np.random.default_rng(0)
    axes = Rotation.from_rotvec(rng.normal(0, 2, (400, 3))).as_matrix()
    boxes = Boxes(axes, rng.normal(0, 6, (400, 3)), rng.uniform(0.1, 2, (400, 3)))
    offsets = rng.uniform(-1.2, 1.2, (400, 500, 3)).clip(-1, 1) * boxes.half_sizes[:, None]
    x, y, z = (boxes.centres[:, None] + offsets @ axes).T
    angles = np.degrees(np.abs([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))
    seen = (np.array(fov_deg) / 2 >= angles.T).all(axis=2).any(axis=1)
    said = boxes.may_be_in_view(np.arange(400), fov_deg)
    assert said[seen].all()
    assert (said & ~seen).sum() <= 0.3 * (~seen).sum()
