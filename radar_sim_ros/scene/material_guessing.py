"""Guess radio materials for a file's parts from their names and the object's class."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from radar_sim_ros.scene.catalogue import BUILT_IN, DEFAULT_MATERIAL
from radar_sim_ros.scene.names import nouns_of, subject_of, words_in


def _vocabulary(**words: str) -> dict[str, str]:
    return {word: material for material, listed in words.items() for word in listed.split()}


SUBSTANCES = _vocabulary(
    car_paint="carpaint",
    glass="glass",
    rubber="rubber",
    plastic="plastic pvc polycarbonate polypropylene nylon acrylic plexiglass",
    metal="trihedral dihedral cornerreflector radarreflector",
    rough_metal="metal metallic steel iron aluminium aluminum chrome copper brass",
    wood="wood wooden timber oak plank bark",
    concrete="concrete cement stone granite cobblestone",
    asphalt="asphalt tarmac",
    brick="brick",
    marble="marble",
    cardboard="cardboard carton paper",
    plywood="plywood",
    chipboard="chipboard mdf",
    plasterboard="plasterboard drywall gypsum",
    tile="ceramic tile",
    # With no body under it, cloth is a weak, opaque scatterer.
    carpet="carpet fabric cloth tissue textile leather",
)
VEHICLE_PARTS = _vocabulary(
    glass="window windshield windscreen sunroof",
    rubber="tyre tire wheel",
    plastic="bumper lens dashboard steeringwheel windowtrim",
    rough_metal="rim hubcap brakerotor brakedisc licenseplate licenceplate numberplate",
)
PERSON_PARTS = _vocabulary(
    skin="skin hair",
    clothing="clothing clothes shirt tshirt sweater jacket vest pants trousers jeans skirt shoe",
)
PERSON_ONLY_WORDS = _vocabulary(
    skin="head face hand eye iris pupil lips teeth",
    clothing="fabric cloth tissue textile leather",
)
SCENERY_PARTS = _vocabulary(
    asphalt="road street lane highway marking",
    concrete="sidewalk pavement kerb curb wall building house bridge tunnel floor ceiling "
    "jerseybarrier",
    soil="ground terrain soil dirt mud sand gravel",
    vegetation="vegetation tree bush shrub hedge pottedplant houseplant leaf leaves foliage "
    "grass lawn",
    wood="treetrunk table shelf pallet europallet",
    plastic="trafficcone constructioncone",
    rough_metal="pole post lamp streetlight sign guardrail rail railing fence",
)
"""Keys may be two adjacent words, joined."""

MADE_OF_NOUNS = frozenset(
    _vocabulary(
        shapes="box cube block ball sphere cylinder cone plate panel board sheet slab bar "
        "rod beam tube pipe peg slat strip ring",
        building="door frame pane roof facade pillar column pier stair step ramp barrier partition "
        "path walkway deck gate tower cabin hut shed",
        goods="crate case bin barrel drum bucket tote tray bottle cup bowl pot vase container "
        "chair bench desk cabinet bookshelf rack cover housing",
    )
).union(
    word
    for things in (VEHICLE_PARTS, PERSON_PARTS, SCENERY_PARTS)
    for word, material in things.items()
    if material != "vegetation"
)
"""Nouns for which a preceding substance is the material: a glass door, but not a glass shop."""
NOT_MADE_OF_NOUNS = frozenset(
    _vocabulary(
        places="factory plant mill works shop store depot yard warehouse station quarry mine",
        machines="mixer crusher cutter cleaner machine truck",
        plants="tree bush",
    )
)
"""Nouns for which a preceding substance is not the material, even in a material's name."""

BODIES = _vocabulary(
    car_paint="car vehicle van truck lorry bus suv sedan hatchback motorcycle",
    clothing="human person pedestrian man woman walker",
)
"""Words for a whole vehicle or person. They select the vocabulary for its parts."""
BY_CLASS = _vocabulary(
    car_paint="car van truck bus motorcycle",
    clothing="pedestrian",
    vegetation="vegetation",
    concrete="scenery",
    metal="reflector",
)
"""The default material of each class, for parts whose names give no clue."""

VOCABULARIES: Mapping[str | None, tuple[Mapping[str, str], ...]] = {
    # A vehicle's metal becomes car paint, whose diffuse scattering models detail that meshes lack.
    "car_paint": (
        {word: "car_paint" if m == "rough_metal" else m for word, m in SUBSTANCES.items()},
        {**VEHICLE_PARTS, "paint": "car_paint"},
    ),
    "clothing": ({**SUBSTANCES, **PERSON_ONLY_WORDS}, PERSON_PARTS),
    None: (SUBSTANCES, {**SCENERY_PARTS, **VEHICLE_PARTS, **PERSON_PARTS}),
}
"""For each kind of body, the vocabularies to try in order: substances, then kinds of part."""


@dataclass(frozen=True)
class Guess:
    material: str
    reason: str


@dataclass(frozen=True)
class MaterialGuesser:
    category: str
    custom_materials: frozenset[str]
    """The names of the materials that the scenario defines."""
    is_vehicle: bool
    """Whether the part names include wheels and windows, and so suggest a vehicle."""

    @classmethod
    def of(
        cls, parts: Iterable[str], category: str, custom_materials: Iterable[str]
    ) -> "MaterialGuesser":
        words = {word for part in parts for step in part.split("/") for word in _words(step)}
        kinds = {VEHICLE_PARTS.get(word) for word in words}
        is_vehicle = kinds >= {"rubber", "glass"} and not words & SCENERY_PARTS.keys()
        return cls(category, frozenset(custom_materials), is_vehicle and category == "unknown")

    def guess(self, part: str) -> Guess:
        """Guess from the last informative component of a part's path: its material, then its node.

        Within a vehicle or a person any word counts. Elsewhere only `_significant_words` do.
        """
        steps = part.split("/")[::-1]
        body = "car_paint" if self.is_vehicle else BY_CLASS.get(self.category)
        if body not in VOCABULARIES or body is None:
            body = next((BODIES[w] for step in steps for w in nouns_of(step) if w in BODIES), None)
        for number, step in enumerate(steps):
            if exact := self._named_exactly(step):
                return Guess(exact, "by name")
            words = (
                _words(step) if body else _significant_words(step, number == 0 and len(steps) > 1)
            )
            for vocabulary in VOCABULARIES[body]:
                for word in words:
                    if word in vocabulary:
                        return Guess(vocabulary[word], "by name")
            if body and any(word in BODIES for word in _words(step)):
                return Guess(body, "by name")
        if self.category in BY_CLASS:
            return Guess(BY_CLASS[self.category], f"class: {self.category}")
        if self.is_vehicle:
            return Guess("car_paint", "wheels and windows")
        if any("paint" in nouns_of(step) for step in steps):
            return Guess("car_paint", "by name")
        return Guess(DEFAULT_MATERIAL, "default")

    def _named_exactly(self, step: str) -> str | None:
        """Return the material of this name, ignoring Blender's `.001` and Sionna's `itu_`.

        `metal` is excluded: a smooth metal part would be nearly invisible to the radar.
        """
        name = re.sub(r"^(mat-)?(itu_)?|\.\d+$", "", step)
        if name in self.custom_materials:
            return name
        return name.lower() if name.lower() in BUILT_IN.keys() - {"metal"} else None


@lru_cache(maxsize=4096)
def _significant_words(step: str, may_be_material: bool) -> tuple[str, ...]:
    """Return any substances that a name says the object is made of, followed by its head noun.

    A material's name, such as `Wood_Walnut`, may have the substance anywhere.
    """
    nouns, words = nouns_of(step), set(words_in(step))
    if may_be_material or words & {"mat", "material", "mtl"}:
        made_of = NOT_MADE_OF_NOUNS.isdisjoint(nouns)
    else:
        made_of = "wooden" in words or any(n in MADE_OF_NOUNS or n in SUBSTANCES for n in nouns)
    subject = _words("_".join(subject_of(step))) if made_of else ()
    return *(word for word in subject if word in SUBSTANCES), *nouns


@lru_cache(maxsize=4096)
def _words(step: str) -> tuple[str, ...]:
    """Return word pairs, then words, last first (a `road_sign` is a sign), also without an s."""
    words = words_in(step)

    def forms() -> Iterator[str]:
        for word in (*["".join(pair) for pair in pairwise(words)][::-1], *words[::-1]):
            yield from (word, word.removesuffix("s"))

    return tuple(forms())
