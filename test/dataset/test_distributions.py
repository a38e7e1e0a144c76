import pytest
from scipy import stats

from radar_sim_ros.dataset.distributions import resolve, varied
from radar_sim_ros.errors import UserError


def sample(value, count=600):
    return [resolve(value, str(seed), "key") for seed in range(count)]


@pytest.mark.parametrize(
    ("value", "law"),
    [
        ({"uniform": [-2, 6]}, stats.uniform(-2, 8)),
        ({"log_uniform": [0.01, 100]}, stats.loguniform(0.01, 100)),
        ({"normal": [3, 2]}, stats.norm(3, 2)),
        ({"normal": [3, 2], "within": [2, 7]}, stats.truncnorm(-0.5, 2, 3, 2)),
    ],
)
def test_numbers_follow_their_distribution(value, law):
    assert stats.kstest(sample(value), law.cdf).pvalue > 0.01


def test_integers_include_both_ends_and_choices_follow_their_weights():
    assert set(sample({"integer": [2, 4]})) == {2, 3, 4}
    sampled = sample({"choice": ["car", "van", "bus"], "weights": [3, 1, 0]})
    assert "bus" not in sampled
    assert sampled.count("car") / len(sampled) == pytest.approx(0.75, abs=0.05)


def test_a_choice_of_mappings_overrides_the_keys_beside_it():
    lanes = {"y": 0, "z": 5, "choice": [{"y": -2, "v": {"uniform": [1, 2]}}, {"y": 2, "v": -1}]}
    sampled = sample(lanes, 30)
    assert {d["y"] for d in sampled} == {-2, 2}
    assert all(d["z"] == 5 and d["y"] * d["v"] < 0 for d in sampled)


def test_a_draw_depends_on_its_own_key_alone():
    spread = {"uniform": [0, 1]}
    alone, among = resolve({"b": spread}, "7"), resolve({"a": spread, "b": spread}, "7")
    assert alone["b"] == among["b"] != among["a"]


def test_a_part_or_material_may_be_named_like_a_distribution():
    values = {"materials": {"normal": {"thickness": 1}}, "parts": {"choice": "glass"}}
    assert resolve(values, "0") == values
    assert not list(varied(values))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"uniform": [5, 1]}, r"lower end first, as \[1, 5\]"),
        ({"uniform": 3}, "uniform: should be a list"),
        ({"uniform": [0, 1], "normal": [0, 1]}, "give one of"),
        ({"normal": [0, 1], "withn": [0, 1]}, "did you mean 'within'"),
        ({"normal": [0, 1], "within": [50, 60]}, "next to none"),
        ({"log_uniform": [0, 1]}, "greater than 0"),
        ({"integer": [0.5, 2]}, "integer"),
        ({"choice": []}, "at least 1"),
        ({"choice": [1, 2], "weights": [1]}, "2 choices and 1 weights"),
        ({"choice": [1, 2], "weight": [1, 1]}, "beside 'weight'"),
    ],
)
def test_a_mistake_names_its_key(value, message):
    with pytest.raises(UserError, match=rf"^a\[0\].*{message}"):
        resolve({"a": [value]}, "0")
