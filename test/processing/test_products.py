import os
import subprocess
import sys

import numpy as np
import pytest

from radar_sim_ros.base.serial_blas import serial_matmul

DIGEST = """
import hashlib
from processing.analytic import *
sensor = awr1843(antennas=array([(16 * y, y % 2) for y in range(4)], [(y, 0) for y in range(16)]),
                 waveform={"chirps": 64})
processor, spectrum = process(sensor, noise(sensor), cfar={"false_alarm_rate": 1e-2})
results = processor.range_azimuth(spectrum).power_db, processor.detect(spectrum), spectrum.power
print([hashlib.sha256(result.tobytes()).hexdigest() for result in results])
"""


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(0, 4, 9), (1, 1, 1), (700, 4, 131), (9, 16, 999), (1, 8, 5000), (37, 9000, 5)],
)
def test_a_tiled_product_is_the_product(m, k, n):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(*shape, 2)) @ [1, 1j] for shape in ((2, k, m), (k, n)))
    np.testing.assert_allclose(serial_matmul(a.swapaxes(1, 2), b), a.swapaxes(1, 2) @ b)


def test_the_thread_count_changes_no_byte():
    def digest(threads):
        limits = {"OPENBLAS_NUM_THREADS": threads, "PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.check_output([sys.executable, "-c", DIGEST], env=os.environ | limits)

    assert digest("1") == digest("4")
