"""OpenDRIVE maps as meshes, against closed forms."""

import math

import numpy as np
import pytest
from scene.map_files import banked, cubic, elevation, lane, road, save_map, section, tag, text_of
from scipy.special import fresnel

from radar_sim_ros.errors import SceneWarning, UserError
from radar_sim_ros.scene.assets import ASSETS
from radar_sim_ros.scene.importers.opendrive import opendrive_model, read_network
from radar_sim_ros.scene.importers.opendrive.reading import parse_network
from radar_sim_ros.scene.model import Link, Model
from radar_sim_ros.scene.probing import line_intersections
from radar_sim_ros.scene.road_map import RoadMap


def model_of(*roads):
    return opendrive_model(text_of(*roads))


def part(model, name):
    surfaces = [own for own in model.links[0].surfaces if own.name.startswith(name)]
    return Model((Link(tuple(surfaces)),))


def heights(model, x, y):
    # The shift keeps the line off the triangles' edges.
    origin = np.array([x + 1e-5, y + 2e-5, 0.0])
    return sorted(line_intersections(model, origin, np.array([0, 0, 1.0]))[0].tolist())


def spiral(s, rate=4e-4):
    scale = math.sqrt(math.pi / rate)
    sine, cosine = fresnel(s / scale)
    return scale * complex(cosine, sine), rate * s * s / 2


def parabola(u, c=0.004):
    """The arc length, the point and the heading of v = c u^2."""
    slope = 2 * c * u
    length = (slope * math.hypot(1, slope) + math.asinh(slope)) / (4 * c)
    return length, complex(u, c * u * u), math.atan(slope)


PARABOLA = [parabola(u) for u in (11, 47, 80)]
ALONG = (13.3, 51.7, 80)


@pytest.mark.parametrize(
    ("shape", "known"),
    [
        ("<line/>", [(s, s, 0) for s in ALONG]),
        (
            tag("arc", curvature=-0.04),
            [(s, 25j * (np.exp(-0.04j * s) - 1), -0.04 * s) for s in ALONG],
        ),
        (tag("spiral", curvStart=0, curvEnd=0.032), [(s, *spiral(s)) for s in ALONG]),
        (tag("poly3", a=0, b=0, c=0.004, d=0), PARABOLA),
        (tag("paramPoly3", bU=80, cV=25.6, pRange="normalized"), PARABOLA),
        (
            tag(
                "paramPoly3",
                bU=80 / PARABOLA[2][0],
                cV=25.6 / PARABOLA[2][0] ** 2,
                pRange="arcLength",
            ),
            PARABOLA,
        ),
    ],
    ids=["line", "arc", "spiral", "poly3", "normalized", "arcLength"],
)
def test_each_plan_geometry_is_where_its_closed_form_is(shape, known):
    text = text_of(road(elevation(2, 0.05), shape=shape, length=known[-1][0], start=(5, -7, 2.0)))
    own, model = parse_network(text).roads["1"], opendrive_model(text)
    for s, point, heading in known:
        for t in (-3.48, 3.48, 3.52):
            wanted = complex(5, -7) + (point + 1j * t * np.exp(1j * heading)) * np.exp(2j)
            assert own.place(s, t)[0] == pytest.approx(
                [wanted.real, wanted.imag, 2 + 0.05 * s], abs=2e-3
            )
            if s < own.length:
                found = heights(model, wanted.real, wanted.imag)
                assert found == pytest.approx([2 + 0.05 * s] * (t < 3.5), abs=5e-3)


def test_superelevation_rolls_the_road_but_not_a_level_lane():
    lanes = section(lane(2, width=2, level="true"), lane(1), lane(-1))
    model = model_of(road(banked(0, 0.004), lanes=lanes))
    for x in (20, 63, 95):
        roll = 0.004 * x
        assert heights(model, x, -2) == pytest.approx([-2 * math.tan(roll)], abs=5e-3)
        assert heights(model, x, 5) == pytest.approx([3.5 * math.sin(roll)], abs=5e-3)


def test_shapes_blend_along_the_road_and_crossfall_falls_from_its_middle():
    crown = cubic("shape", 0, 0.05, s=0, t=-3.5) + cubic("shape", 0.2, 0, -0.02, s=0, t=0.5)
    model = model_of(road(tag("lateralProfile", crown, cubic("shape", s=100, t=-3.5))))
    for x, y, full in ((1, -1.5, 0.1), (50, 0.5, 0.2), (25, 2.5, 0.12)):
        assert heights(model, x, y) == pytest.approx([full * (1 - x / 100)], abs=5e-3)
    model = model_of(road(tag("lateralProfile", cubic("crossfall", 0.03, s=0, side="right"))))
    assert heights(model, 9, -3) + heights(model, 9, 3) == pytest.approx([-0.09, 0], abs=1e-3)


@pytest.mark.parametrize(("mode", "outer"), [("relative", 0.2 - 0.04), ("independent", 0.2)])
def test_a_cross_section_surface_has_the_heights_of_its_strips(mode, outer):
    def terms(**given):
        return [tag(name, cubic("coefficients", *values)) for name, values in given.items()]

    strips = (
        tag("strip", *terms(width=[2], linear=[-0.02]), id=1),
        tag("strip", *terms(linear=[0.4]), id=2, mode=mode),
        tag("strip", *terms(constant=[0, 0.001], quadratic=[-0.01], cubic=[0.002]), id=-1),
    )
    surface = tag("crossSectionSurface", *terms(tOffset=[0.5]), tag("surfaceStrips", *strips))
    model = model_of(road(tag("lateralProfile", surface)))
    for y, wanted in (1.5, -0.02), (3, outer), (-2.5, 0.04 - 0.09 - 0.054):
        assert heights(model, 40, y) == pytest.approx([wanted], abs=3e-3)


def test_a_lanes_material_changes_where_the_map_says():
    changes = (tag("material", sOffset=s, surface=n) for s, n in ((30, "concrete"), (45, "soil")))
    model = model_of(road(lanes=section(lane(-1, *changes))))
    spans = {own.name: [*np.unique(own.vertices[:, 0])] for own in model.links[0].surfaces}
    assert spans == {"lanes/asphalt": [0, 30], "lanes/concrete": [30, 45], "lanes/soil": [45, 100]}


def test_offsets_widths_and_borders_set_the_edges():
    widening = lane(-1, cubic("width", 3.5, 0, 0.001, sOffset=20))
    bordered = lane(1, cubic("border", 5, 0.02, sOffset=0), width=0)
    lanes = cubic("laneOffset", 1, 0.01) + section() + section(bordered, widening, s=30)
    model = model_of(road(lanes=lanes))
    for x, right, left in ((20, -2.3, 4.7), (40, -2.1, 5.2), (90, -3.2, 6.2)):
        counts = [len(heights(model, x, y + step)) for y in (right, left) for step in (-0.02, 0.02)]
        assert counts == [0, 1, 1, 0]


def test_a_section_for_one_side_keeps_the_lanes_of_the_other():
    model = model_of(road(lanes=section() + section(lane(-1, width=6), s=50, singleSide="true")))
    assert heights(model, 70, 3) == heights(model, 70, -5) == [0]


def test_a_raised_lane_has_a_kerb_and_each_type_its_material():
    pavement = lane(-2, tag("height", sOffset=0, inner=0.12, outer=0.16), width=2, kind="sidewalk")
    marked = lane(1, tag("roadMark", sOffset=40, type="curb", width=0.2))
    model = model_of(road(lanes=section(lane(2, kind="none"), marked, lane(-1), pavement)))
    assert heights(part(model, "lanes/concrete"), 50, -4.5) == pytest.approx([0.14], abs=1e-3)
    assert heights(part(model, "lanes/soil"), 50, 5) == pytest.approx([0], abs=1e-3)
    for x, wanted in ((30, [-5.5, -3.5]), (60, [-5.5, -3.5, 3.4, 3.6])):
        across = line_intersections(model, np.array([x, 0, 0.05]), np.array([0, 1.0, 0]))[0]
        assert np.sort(across) == pytest.approx(wanted)


@pytest.mark.parametrize(("level", "kerbs"), [(0, 0), (6, 1)])
def test_a_kerb_has_a_gap_where_another_road_crosses_it(level, kerbs):
    marked = road(lanes=section(lane(-1, tag("roadMark", sOffset=0, type="curb"))))
    model = model_of(marked, road(elevation(level), start=(50, -20, math.pi / 2), id=2))
    assert [len(heights(part(model, "kerbs"), x, -3.5)) for x in (45, 48, 55)] == [1, kerbs, 1]


def test_a_straight_road_is_two_triangles_whatever_its_lanes():
    lanes = section(*(lane(n) for n in (3, 2, 1, -1, -2)))
    assert model_of(road(elevation(0, 0.04), banked(0.02), lanes=lanes)).triangle_count == 2


def with_objects(*objects, **keys):
    return model_of(road(elevation(1), tag("objects", *objects), **keys))


def test_boxes_cylinders_and_outlines_stand_where_the_map_puts_them():
    corners = [tag("cornerLocal", u=u, v=v, z=0, height=3) for u, v in ((0, 0), (4, 0), (0, 2))]
    fence = [tag("cornerRoad", s=s, t=-9, dz=0.5, height=1) for s in (60, 70)]
    model = with_objects(
        tag(
            "object",
            type="obstacle",
            s=10,
            t=5,
            zOffset=1,
            length=4,
            width=2,
            height=3,
            hdg=math.pi / 2,
        ),
        tag("object", type="pole", s=20, t=-5, radius=0.1, height=6),
        tag("object", tag("outline", *corners), type="building", s=30, t=8, hdg=math.pi),
        tag(
            "object",
            tag("outlines", tag("outline", *fence, closed="false")),
            type="barrier",
            s=0,
            t=0,
        ),
        tag("object", type="crosswalk", s=50, t=0, length=3, width=7, height=4),
    )
    for name, bounds in {
        "objects/rough_metal": [[9, 3, 2], [11, 7, 5]],
        "poles/rough_metal": [[19.9, -5.1, 1], [20.1, -4.9, 7]],
        "buildings/brick": [[26, 6, 1], [30, 8, 4]],
        "barriers/concrete": [[60, -9, 1.5], [70, -9, 2.5]],
    }.items():
        assert part(model, name).bounds == pytest.approx(np.array(bounds)), name
    assert heights(model, 50, 0) == pytest.approx([1])


def square(half, height, **keys):
    corners = ((-half, -half), (half, -half), (half, half), (-half, half))
    return tag(
        "outline", *(tag("cornerLocal", u=u, v=v, height=height) for u, v in corners), **keys
    )


def test_an_object_without_a_height_is_paint_only_if_it_has_no_type():
    model = with_objects(
        tag("object", type="-1", s=10, t=0, length=3, width=2),
        tag("object", square(1, 0), type="-1", s=20, t=0),
        tag("object", type="obstacle", s=30, t=0, length=3, width=2),
        tag("object", square(1, 0), type="building", s=40, t=0, height=4),
    )
    assert [heights(model, x, 0)[-1] for x in (10, 20, 30, 40)] == pytest.approx([1, 1, 2, 5])


def test_an_inner_outline_is_a_hole_unless_it_is_filled():
    for keys, roofs in ({}, []), ({"fillType": "grass"}, [4]):
        outlines = tag("outlines", square(5, 3), square(2, 3, outer="false", **keys))
        model = with_objects(tag("object", outlines, type="building", s=20, t=20))
        assert heights(model, 20, 20) + heights(model, 24, 20) == pytest.approx([*roofs, 4])


def test_a_skeleton_takes_the_place_of_its_box_and_a_lamp_is_no_wall():
    corners = (-4, 0), (-4, 5), (4, 5)
    line = tag("polyline", *(tag("vertexRoad", s=20, t=t, dz=z, radius=0.2) for t, z in corners))
    model = with_objects(
        tag("object", tag("skeleton", line), s=20, t=0, length=1, width=9, height=6),
        tag("object", type="streetLamp", s=50, t=5, length=0.2, width=4, height=8),
    )
    assert heights(model, 20, 1) == pytest.approx([1, 5.8, 6.2], abs=0.01)
    assert np.ptp(part(model, "poles").bounds, axis=0) == pytest.approx([0.2, 0.2, 8])


def test_a_parked_car_is_the_asset_with_its_scatterers_turned():
    car = ASSETS["car"].build((4, 1.7, 1.4))
    keys = {"length": 4, "width": 1.7, "height": 1.4, "hdg": math.pi / 2}
    model = with_objects(tag("object", type="car", s=20, t=10, **keys))
    assert model.triangle_count == car.triangle_count + 2
    turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    places, points = [], []
    for link in car.links[-1], model.links[-1]:
        places.append(link.surfaces[0].vertices[link.surfaces[0].triangles].mean(axis=1))
        points.append(np.array([point.axis for point in link.scatterers]))
    assert places[1] == pytest.approx(places[0] @ turn + (20, 10, 1))
    assert points[1] == pytest.approx(points[0] @ turn)


def test_an_object_may_lean_with_the_road_or_stand_before_its_start():
    pole = {"type": "pole", "t": 0, "radius": 1e-3, "height": 5}
    things = tag("object", s=50, perpToRoad="true", **pole), tag("object", s=-3, **pole)
    poles = part(model_of(road(elevation(7), banked(0.3), tag("objects", *things))), "poles")
    wanted = np.array([[-3, -5 * math.sin(0.3), 7], [50, 0, 12]])
    assert poles.bounds == pytest.approx(wanted, abs=2e-3)


def test_a_detached_repeat_goes_straight_and_keeps_sizes_that_it_gives_as_zero():
    keys = {"detachFromReferenceLine": "true", "widthStart": 0, "widthEnd": 0}
    repeat = tag("repeat", s=0, length=25 * math.pi, distance=0, **keys)
    wall = tag("object", repeat, type="barrier", s=0, t=-5, width=1, height=2)
    model = part(with_objects(wall, shape=tag("arc", curvature=0.02)), "barriers")
    radii = line_intersections(model, np.array([0, 50, 2.0]), np.array([1, -1, 0]) / 2**0.5)[0]
    assert (radii.min(), radii.max()) == pytest.approx(
        55 / 2**0.5 + np.array([-0.5, 0.5]), abs=0.01
    )


def test_a_repeat_interpolates_its_objects_and_ends_with_the_road():
    repeat = tag(
        "repeat", s=10, length=200, distance=30, tStart=5, tEnd=15, heightStart=1, heightEnd=3
    )
    poles = part(with_objects(tag("object", repeat, type="pole", s=0, t=0, radius=0.05)), "poles")
    for n in range(4):
        assert heights(poles, 10 + 30 * n, 5 + 1.5 * n) == pytest.approx([1, 2 + 0.3 * n])
    assert poles.bounds[1, 0] == pytest.approx(100.05)


def test_a_continuous_guard_rail_follows_a_bend():
    repeat = tag("repeat", s=0, length=100, distance=0, zOffsetStart=0.4, zOffsetEnd=0.4)
    rail = tag(
        "object", repeat, type="barrier", subtype="guardRail", s=0, t=-4, width=0.1, height=0.3
    )
    model = part(with_objects(rail, shape=tag("arc", curvature=0.02)), "barriers/rough_metal")
    for angle in (0.1, 0.77, 1.9):
        outward = np.array([math.sin(angle), -math.cos(angle), 0])
        radii = line_intersections(model, np.array([0, 50, 1.5]), outward)[0]
        assert np.sort(radii) == pytest.approx([53.95, 54.05], abs=0.011)


def test_tunnels_bridges_and_gantries_leave_the_road_open():
    model = with_objects(
        tag("tunnel", s=10, length=20),
        tag("bridge", s=40, length=20, type="steel"),
        tag("object", type="gantry", s=80, t=0, length=1, width=9, height=6),
    )
    assert heights(model, 20, 1) == pytest.approx([1, 5.5])
    assert heights(part(model, "bridges/rough_metal"), 50, 1) == pytest.approx([0])
    assert heights(model, 80, 1) == pytest.approx([1, 6.6, 7])
    assert not len(line_intersections(model, np.array([0, 3, 3.0]), np.array([1.0, 0, 0]))[0])


def test_a_tunnel_covers_only_its_lanes_and_an_underpass_has_no_walls():
    model = with_objects(
        tag("tunnel", tag("validity", fromLane=-1, toLane=-1), s=10, length=20),
        tag("tunnel", s=40, length=20, type="underpass"),
    )
    assert heights(model, 20, 1) == pytest.approx([1])
    assert heights(model, 20, -1) + heights(model, 50, 1) == pytest.approx([1, 5.5] * 2)
    assert not len(line_intersections(model, np.array([50, 0, 3.0]), np.array([0, 1.0, 0]))[0])


def test_no_post_stands_in_the_lane_of_another_road():
    sign = tag("signals", tag("signal", s=51, t=-9, zOffset=5))
    model = model_of(road(sign), road(start=(50, -20, math.pi / 2), id=2))
    assert {own.name for own in model.links[0].surfaces} == {"lanes/asphalt", "signs/rough_metal"}


def test_signals_get_one_post_and_painted_ones_get_nothing():
    signals = [
        tag("signal", s=10, t=-5, zOffset=2, width=0.8, height=0.7, orientation="+"),
        tag("signal", s=10, t=-5, zOffset=1.5, width=0.4, height=0.3, orientation="+"),
        tag("signal", s=30, t=-1, zOffset=0, width=3, height=2.5, orientation="+"),
        tag(
            "signal", tag("positionRoad", roadId=1, s=50, t=-1, zOffset=5), s=0, t=0, dynamic="yes"
        ),
    ]
    model = model_of(road(tag("signals", *signals)))
    assert part(model, "signs").bounds == pytest.approx(
        np.array([[9.93, -5.4, 1.5], [9.93, -4.6, 2.7]])
    )
    assert heights(part(model, "poles"), 10, -5) == pytest.approx([0, 2.7])
    assert heights(model, 49.8, -1) == pytest.approx([0, 5, 6])


def test_a_map_from_a_topic_can_leave_its_objects_and_signals_to_another():
    things = tag("objects", tag("object", type="pole", s=5, t=5), tag("tunnel", s=0, length=9))
    text = text_of(road(things, tag("signals", tag("signal", s=9, t=-5, zOffset=2))))
    for objects, names in (True, "lanes poles signs tunnels"), (False, "lanes tunnels"):
        model, _ = RoadMap.of("/map", text, objects).build()
        assert {own.name.split("/")[0] for own in model.links[0].surfaces} == {*names.split()}


def test_a_file_keeps_its_own_materials_unless_parts_replace_them(tmp_path, load):
    path = save_map(tmp_path, road(tag("objects", tag("object", type="pole", s=5, t=5))))
    model = load(mesh=path, parts={"lanes": "wet_asphalt"})
    found = [(own.name, own.material, own.terrain) for own in model.links[0].surfaces]
    assert found == [
        ("lanes/asphalt", "wet_asphalt", True),
        ("poles/rough_metal", "rough_metal", False),
    ]
    assert model.category == "scenery"


def test_a_namespace_changes_nothing():
    text = text_of(road()).replace("<OpenDRIVE", '<OpenDRIVE xmlns="urn:example"')
    assert opendrive_model(f"\n {text}").bounds.tolist() == [[0, -3.5, 0], [100, 3.5, 0]]


def test_whatever_would_change_the_surfaces_and_is_not_built_is_counted_in_a_warning():
    things = (
        tag("object", type="roadSurface", subtype="speedbump", s=9, t=0),
        tag("object", tag("borders", tag("border", type="curb")), type="trafficIsland", s=9, t=5),
        tag("object", type="-1", s=20, t=1),
    )
    crg = tag("surface", tag("CRG", file="a.crg"), tag("CRG", file="b.crg", purpose="friction"))
    light = tag("signals", tag("signal", s=9, t=1, dynamic="yes"))
    with pytest.warns(SceneWarning) as caught:
        model_of(
            road(crg, light, tag("objects", *things), tag("lanes", layer="temporary")),
            tag("junction", "<elevationGrid/><boundary/><objects><object/></objects>", id=1),
            tag("include", file="more.xodr"),
        )
    assert str(caught.pop().message).count("(1)") == 10 and not caught


def repeated(distance):
    repeat = tag("repeat", s=0, length=100, distance=distance)
    return road(tag("objects", tag("object", repeat, s=0, t=5)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of(road())[:-20], "is not valid XML"),
        ("<OpenSCENARIO/>", "not an OpenDRIVE map"),
        (text_of(), "holds no <road>"),
        (text_of(road(), road()), "road 1: another road has the same id"),
        (
            text_of(road(shape=tag("arc", curvature="0,1"))),
            "road 1: <arc> needs a number in curvature",
        ),
        (text_of(road(elevation("nan"))), "<elevation> needs a number in a"),
        (text_of(road(shape="")), "needs one of line"),
        (text_of(road(shape=tag("arc", curvature=1e6))), "check its curvature"),
        (text_of(road(lanes=" ")), "has no <laneSection>"),
        (text_of(road(lanes=section(lane(1), lane(1)))), "ids that differ"),
        (text_of(road(lanes=section(lane(1, width=1e7)))), "check their widths"),
        (text_of(road(length=1e12)), "km of roads, over the limit"),
        (text_of(repeated(1e-9)), "limit of 100,000 objects"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, load, text, message):
    (path := tmp_path / "bad.xodr").write_text(text)
    with pytest.raises(UserError, match=f"bad.xodr: .*{message}"):
        load(mesh=path)


def test_a_public_towns_roads_meet_and_span_their_known_heights(data, load):
    path = data / "roads/carla/Town03.xodr"
    lanes = part(load(mesh=path), "lanes")
    assert lanes.bounds[:, 2] == pytest.approx([-0.9, 8.5], abs=0.05)
    assert lanes.triangle_count < 25_000
    # Each geometry states where it starts, so this checks the evaluation of the one before it.
    for own in read_network(path).roads.values():
        joints = np.diff(own.plan.stations) < 1e-6
        assert np.abs(np.diff(own.plan.points))[joints].max(initial=0) < 0.002
