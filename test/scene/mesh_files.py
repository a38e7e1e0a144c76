"""Reading one mesh file, as a scenario's object would."""

from radar_sim_ros.scene.importers import Reader
from radar_sim_ros.scene.importers.playback import Animation


def read_animated(path, animation, moved):
    return Reader().model(path, animation, moved)


def read_model(path):
    return read_animated(path, Animation(clip=()), moved=False)
