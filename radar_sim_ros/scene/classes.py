"""Find an object's class from a detector's label, or guess it from a model's name."""

from collections.abc import Iterable

from radar_sim_ros.scene.model import CLASSES
from radar_sim_ros.scene.names import nouns_of, words_in


def _by_word(**words: str) -> dict[str, str]:
    return {word: category for category, listed in words.items() for word in listed.split()}


SYNONYMS = _by_word(
    scenery="building wall",
    car="vehicle automobile sedan hatchback suv coupe taxi jeep",
    van="minivan ambulance",
    truck="firetruck pickup lorry trailer tractor",
    bus="minibus",
    motorcycle="motorbike motorcyclist scooter moped",
    cyclist="bicycle bicyclist bike",
    pedestrian="person people human man woman child",
    barrier="fence guardrail railing trafficcone constructioncone constructionbarrel bollard",
    pole="lamppost streetlight streetlamp",
    sign="trafficsign stopsign",
    vegetation="tree bush hedge shrub pottedplant houseplant",
    reflector="trihedral",
    drone="quadcopter quadrotor multicopter uav",
) | {category: category for category in CLASSES}
"""Words that give the same class in a label and in a name. Two words may be joined."""

LABELS = SYNONYMS | _by_word(
    car="regularvehicle passengercar police",
    truck="boxtruck truckcab largevehicle constructionvehicle vehicleconstruction vehiculartrailer",
    bus="schoolbus articulatedbus coach tram train",
    cyclist="rider crossbike",
    pedestrian="personsitting ped walker adult",
    parked_bicycle="parkedbicycle",
    barrier="cone",
    pole="trafficlight",
    unknown="misc dontcare animal bicyclerack debris pushablepullable",
)
"""The synonyms, plus the labels of COCO, KITTI, nuScenes, Waymo, Argoverse, Autoware and CARLA."""

NOUNS = SYNONYMS | _by_word(
    scenery="ground floor ceiling roof terrain road street asphalt track grass "
    "pavement sidewalk house warehouse office apartment room maze bridge tunnel school shop store "
    "restaurant cafe world city garage parkinglot racetrack firestation gasstation policestation",
    car="prius polarisranger",
    pedestrian="worker actor",
    pole="mast lightpost",
    # Listed so that their last word does not decide: a toy car is not a car.
    unknown="toycar cablecar elevatorcar railcar handtruck pallettruck coattree shoetree",
)
"""Classes by the last noun of a model's name."""


def labelled_class(label: str) -> str | None:
    """Return the class of a detector's or a data set's label, in any letter case.

    In a dotted label such as `vehicle.bus.rigid`, the last known component decides.
    """
    steps = ["".join(words_in(step)).removeprefix("type") for step in label.split(".")]
    for end in range(len(steps), 0, -1):
        for word in ("".join(steps[max(end - 2, 0) : end]), steps[end - 1]):
            for form in (word, word.removesuffix("s"), word.removesuffix("es")):
                if form in LABELS:
                    return LABELS[form]
    return None


def guess_class(names: Iterable[str]) -> str:
    """Guess from the first name whose last noun is known: `bus_stop_sign` is a sign."""
    nouns = (noun for name in names for noun in nouns_of(name))
    return next((NOUNS[noun] for noun in nouns if noun in NOUNS), "unknown")
