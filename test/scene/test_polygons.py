import struct

import numpy as np
import pytest
from scene.mesh_files import read_model

ELL = [(0, 0, 0), (0, 2, 0), (0, 2, 1), (0, 1, 1), (0, 1, 2), (0, 0, 2)]
POINTS = "".join(f"{x} {y} {z}\n" for x, y, z in ELL)
PLY = (
    "ply\nformat {} 1.0\nelement vertex 6\nproperty float x\nproperty float y\nproperty float z\n"
    "element face {}\nproperty list uchar int vertex_indices\nend_header\n"
)
COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>Z_UP</up_axis></asset><library_geometries><geometry id="g"><mesh>
<source id="s"><float_array id="a" count="18">{}</float_array><technique_common>
<accessor source="#a" count="6" stride="3"><param name="X"/><param name="Y"/><param name="Z"/>
</accessor></technique_common></source><vertices id="v"><input semantic="POSITION" source="#s"/>
</vertices><polylist count="1"><input semantic="VERTEX" source="#v" offset="0"/><vcount>6</vcount>
<p>{}</p></polylist></mesh></geometry></library_geometries><library_visual_scenes>
<visual_scene id="c"><node id="n"><instance_geometry url="#g"/></node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#c"/></scene></COLLADA>"""


def words(numbers):
    return " ".join(map(str, numbers))


WRITERS = {
    "a.obj": lambda ring: "".join(f"v {words(p)}\n" for p in ELL) + f"f {words(ring + 1)}\n",
    "a.dae": lambda ring: COLLADA.format(POINTS, words(ring)),
    "text.ply": lambda ring: PLY.format("ascii", 1) + POINTS + f"6 {words(ring)}\n",
    "mixed.ply": lambda ring: PLY.format("ascii", 2) + POINTS + f"6 {words(ring)}\n3 0 0 1\n",
    "binary.ply": lambda ring: (
        PLY.format("binary_little_endian", 1).encode()
        + struct.pack("<18fB6i", *np.ravel(ELL), 6, *ring)
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("start", range(6))
def test_a_concave_face_keeps_its_notch_and_its_side(tmp_path, name, start):
    content = WRITERS[name](np.roll(np.arange(6), start))
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (link,) = read_model(tmp_path / name).links
    apex, one, other = link.vertices[link.triangles.T]
    areas = np.cross(one - apex, other - apex)[:, 0] / 2
    assert areas.sum() == pytest.approx(3)
    assert areas.min() >= 0
