"""The node's bag when its launch is ended by something other than Ctrl-C."""

import os
import signal

import pytest
from recording.bags import read_bag
from ros.live import ADC, POLE, indices

from radar_sim_ros import Recording
from radar_sim_ros.base.locks import FOLDER_LOCK, locked_folder
from radar_sim_ros.messages.topics import CLOCK
from radar_sim_ros.scenario.scenario import load_scenario


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGHUP), (os.kill, signal.SIGHUP), (os.killpg, signal.SIGKILL)],
    ids=["terminal", "launch_alone", "kill"],
)
def test_every_published_frame_is_in_the_bag(ros, tmp_path, send, number):
    folder, script = tmp_path / "live", load_scenario(POLE)
    ros.listen(POLE)
    ros.launch(POLE, player="false", record="live")
    ros.connect()
    ros.while_running(lambda: ros.play(script, [500_000], [CLOCK]) or len(ros.heard[ADC]) > 2)
    send(ros.process.pid, number)
    ros.finish()
    if number == signal.SIGHUP:
        ros.until(lambda: not (folder / FOLDER_LOCK).exists())
        stored = indices(read_bag(folder)[ADC])
    else:
        stored = [frame.index for frame in Recording(folder)]
    assert stored == list(range(len(stored)))
    assert set(stored) >= set(indices(ros.heard[ADC]))
    with locked_folder(folder):
        pass
