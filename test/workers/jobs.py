"""A job that loads no ray tracer."""

import os
import signal
import time
import warnings

import numpy as np

from radar_sim_ros.base.thread_pool import share
from radar_sim_ros.errors import SceneWarning, UserError

JOB = "workers.jobs:Job"


class Job:
    def __init__(self, refusal=""):
        if refusal:
            raise UserError(refusal)
        self.notes = []

    def note(self, text):
        self.notes.append(text)

    def state(self, seconds=0):
        time.sleep(seconds)
        return os.getpid(), share.cores, list(self.notes)

    def number(self, value, ending=""):
        if ending == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if ending == "mistake":
            raise UserError("a mistake")
        if ending == "bug":
            raise KeyError(value)
        time.sleep(0.01 * (value % 3 == 0))
        return value

    def array(self, size):
        return np.arange(size).reshape(2, -1).T

    def warn(self, height):
        warnings.warn(f"'r1' is {height} m under the ground", SceneWarning, stacklevel=1)
