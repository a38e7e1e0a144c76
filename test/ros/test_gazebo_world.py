import pytest

from radar_sim_ros.ros.gazebo_world import world_name


@pytest.mark.parametrize(
    "text",
    [
        '<sdf version="1.7"><world name="depot"/></sdf>',
        "<!-- a -- b <world name='old'> -->\n<?xml version='1.0'?><sdf><world\n name = 'depot'>",
        "<sdf version=1.7><world name=depot></world></sdf>",
    ],
)
def test_a_world_that_gazebo_loads_gives_its_name(tmp_path, text):
    (tmp_path / "w.sdf").write_text(text)
    assert world_name(tmp_path / "w.sdf") == "depot"


def test_a_model_is_not_a_world(tmp_path):
    (tmp_path / "w.sdf").write_text("<sdf><model name='cart'/></sdf>")
    with pytest.raises(ValueError, match="holds no <world>"):
        world_name(tmp_path / "w.sdf")
