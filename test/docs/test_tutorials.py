"""The tutorials, followed to the letter in an empty folder, give what they say they give."""

import re

import osi_traces
import pytest
from docs.pages import TUTORIALS, follow, own_pictures, read


def first_scene(session, printed):
    lead, walker = session["strongest"]["lead"], session["strongest"]["walker"]
    assert (lead["range"], lead["velocity"]) == pytest.approx((14, 4), abs=0.5)
    assert (walker["range"], walker["velocity"]) == pytest.approx((8.5, -1.4), abs=0.3)


def ti_board(session, printed):
    """The ranges, range rates and azimuths that `process` prints are those on the page."""
    row = r"^ +(\d+\.\d+) +([-+][\d.]+) +([-+][\d.]+) "
    shown = re.findall(row, read("docs/tutorials/ti-board.md"), re.M)
    found = re.findall(row, printed, re.M)
    assert len(shown) == 2
    for ours, theirs in zip(found, shown, strict=True):
        for value, stated, tolerance in zip(ours, theirs, (0.2, 0.2, 3), strict=True):
            assert float(value) == pytest.approx(float(stated), abs=tolerance)


def training(session, printed):
    """Guessing would get a third of the frames right."""
    assert len(session["test_y"]) == 20
    assert session["losses"][-1] < session["losses"][0] / 2
    assert session["accuracy"] >= 0.85


def cut_in(session, printed):
    rows = re.findall(r"([\d.]+) m ahead, ([-+\d.]+) m left, ([-+\d.]+) m/s", printed)
    assert list(map(float, rows[0])) == pytest.approx([22.45, 3.5, -4.1], abs=0.15)


OUTCOMES = {
    "cut-in.md": cut_in,
    "first-scene.md": first_scene,
    "ti-board.md": ti_board,
    "training.md": training,
}


@pytest.mark.parametrize("page", TUTORIALS)
def test_a_tutorial_gives_its_pictures_and_results(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if page.endswith("cut-in.md"):  # Its first step needs esmini.
        osi_traces.write_osi(tmp_path / "cut-in.osi", osi_traces.trace(osi_traces.cut_in, 0.1))
        (tmp_path / "road.xodr").write_text(osi_traces.ROAD)
    session = follow(page, {})
    for name in own_pictures(page):
        assert (tmp_path / name).is_file()
    if check := OUTCOMES.get(page.rpartition("/")[2]):
        check(session, capsys.readouterr().out)
