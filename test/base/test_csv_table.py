from math import nan

import pytest

from radar_sim_ros.base.csv_table import read_table
from radar_sim_ros.errors import UserError


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n0.5,-2\n1.5,3e2\n",
        "\ufeffA;B\r\n0,5;-2\r\n;\r\n\r\n1,5;300\r\n",
        "Run 3, exported\n\n a , b ,\n0.5, \N{MINUS SIGN}2,\n1.5, 300,",
        "sep=;\nRun;3\na;b\n0.5;-2\n1.5;300",
        '"a","b"\r"0,5","-2"\r"1,5","300"\r',
        "a\tnote\tb\n0,5\tslow, wet\t-2\n1,5\t\t300\n",
        "# a b\n  0.5   -2\n# 1 2\n  1.5  300\n",
        ",a,b\n0,0.5,-2\n1,1.5,300\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    found = table(tmp_path, text)
    assert (found.column("a").tolist(), found.column("b").tolist()) == ([0.5, 1.5], [-2, 300])


def test_a_row_of_units_joins_the_names(tmp_path):
    found = table(tmp_path, "t,x,yaw_deg,n,note\nms,[m],deg,-\n1,2,3,4,a\n")
    assert found.names == ("t (ms)", "x (m)", "yaw_deg", "n", "note")


@pytest.mark.parametrize("title", ["", "Gain\n"])
def test_a_header_is_optional(tmp_path, title):
    found = table(tmp_path, f"{title}0,5;1\n2;3\n")
    assert (found.names, found.values.tolist()) == ((), [[0.5, 1], [2, 3]])


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("", 0, "holds no rows of numbers"),
        ("a,b\n1,2\n3,x\n", "b", "line 3: column 'b' needs a number, got 'x'"),
        ("1,o\n2,3\n4,5\n", 1, "line 1: column 2 needs a number, got 'o'"),
        ("a,b\n1,2\n3\n4,5", "b", "line 3: column 'b' needs a number, got ''"),
        ("a,b\n#N/A,2\n3,4\n", "a", "line 2: column 'a' needs a number, got '#N/A'"),
        ("a,b\n1,2\n", "c", "no column is named 'c'; the header has a, b"),
        ("a,A\n1,2\n", "a", "more than one column"),
        ("1,2\n", 2, "needs 3 columns, has 2"),
        ("a,b\n1,2\n1,5,2\n", "a", "line 3: has 3 cells"),
        ('a,b\n"1,234",2\n', "a", "line 2: .*'1,234' marks decimals or thousands"),
        ("a;b\n1.234;2,5\n", "a", "decimals or thousands"),
        ("a\0,\0b\0", "a", "is not UTF-8"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(tmp_path, text, key, message):
    with pytest.raises(UserError, match=f"a.csv: .*{message}"):
        table(tmp_path, text).column(key)


def test_rows_with_gaps_at_the_top_are_kept_and_a_title_with_numbers_is_not(tmp_path):
    found = table(tmp_path, "Rate,100,Frames,5,Take,2\nt,a,b\n0,,7\n1,,\n2,1,NaN\n3,1,2\n4,1,2\n")
    assert found.titles == (("rate", "100", "frames", "5", "take", "2"),)
    assert found.column("t").tolist() == [0, 1, 2, 3, 4]
    assert found.column("b", gaps=True) == pytest.approx([7, nan, nan, 2, 2], nan_ok=True)
    with pytest.raises(UserError, match="line 4: column 'b' needs a number"):
        found.column("b")
