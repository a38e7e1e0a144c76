"""A model's class, guessed from what it is called."""

from collections.abc import Iterable

from radar_sim_ros.scene.names import words_in

WORDS = {
    "scenery": "ground floor ceiling terrain road street asphalt grass pavement sidewalk wall "
    "building house home warehouse office apartment room maze bridge tunnel tower station "
    "school shop store restaurant cafe world map city track lot garage",
    "car": "car vehicle sedan hatchback suv prius coupe taxi jeep polaris",
    "van": "van minivan ambulance",
    "truck": "truck firetruck pickup lorry trailer tractor",
    "bus": "bus",
    "motorcycle": "motorcycle motorbike scooter moped",
    "cyclist": "cyclist bicycle bike",
    "pedestrian": "pedestrian person people human man woman male female child worker actor",
    "barrier": "barrier fence guardrail railing cone barrel bollard",
    "pole": "pole post lamppost streetlight mast",
    "sign": "sign signal",
    "vegetation": "tree bush hedge shrub plant",
    "reflector": "reflector trihedral",
    # These only keep an earlier word from counting, as in car_wheel or cafe_table.
    "unknown": "wheel tire tyre door seat table chair desk shelf box robot camera stop",
}
CLASS_OF = {word: category for category, words in WORDS.items() for word in words.split()}


def guess_class(names: Iterable[str]) -> str:
    """By the first name that has a known word, and the last such word in it: a bus_stop_sign is
    a sign."""
    for name in names:
        for word in reversed(words_in(name)):
            if category := CLASS_OF.get(word) or CLASS_OF.get(word.removesuffix("s")):
                return category
    return "unknown"
