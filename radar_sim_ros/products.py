"""The table of a radar's outputs. Scenario keys, topics, bags and npz files all follow from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from radar_sim_ros.base.text import unknown
from radar_sim_ros.errors import UserError

Source = Literal["adc", "spectrum", "causes"]
Layout = Literal["cube", "map", "detections", "points", "labels", "array"]

RESERVED = frozenset(
    {"info", "settings", "scan", "markers", "index", "stamp", "stamp_ns", "label_names"}
    | {"position", "orientation", "velocity", "angular_velocity"}
)
"""Names that a radar's other topics and the other keys of an npz frame already have."""


@dataclass(frozen=True)
class Product:
    """One output of a radar."""

    name: str
    """In a radar's `outputs`, and of its topic and its npz key."""
    compute: Callable[[Any], Any]
    """Makes it from a frame's `FrameData`, on a worker thread, beside the other products."""
    needs: tuple[Source, ...] = ()
    """The costly fields of `FrameData` that `compute` reads. Each is computed once for a frame."""
    layout: Layout = "array"
    """Chooses its message type. An `array` is any NumPy array of numbers."""
    axes: tuple[str, ...] = ()
    """The name of each axis of a map or an array."""

    @property
    def needs_cube(self) -> bool:
        return "adc" in self.needs or "spectrum" in self.needs

    @property
    def field(self) -> str:
        """Its name in a `Frame`. Detections are the point cloud in another message type."""
        return "points" if self.layout == "detections" else self.name


BUILT_IN = (
    Product("adc", lambda data: data.adc, ("adc",), "cube", ("sample", "chirp", "channel")),
    Product(
        "range_doppler",
        lambda data: data.processor.range_doppler(data.spectrum),
        ("spectrum",),
        "map",
        ("range", "range_rate"),
    ),
    Product(
        "range_azimuth",
        lambda data: data.processor.range_azimuth(data.spectrum),
        ("spectrum",),
        "map",
        ("range", "azimuth"),
    ),
    Product("detections", lambda data: data.points(), ("spectrum", "causes"), "detections"),
    Product("points", lambda data: data.points(), ("spectrum", "causes"), "points"),
    Product("labels", lambda data: data.labels(), ("causes",), "labels"),
    Product(
        "range_doppler_azimuth",
        lambda data: data.processor.range_doppler_azimuth(data.spectrum).power_db,
        ("spectrum",),
        axes=("range", "range_rate", "azimuth"),
    ),
    Product(
        "range_doppler_mask",
        lambda data: data.truth.range_doppler_mask(),
        ("causes",),
        axes=("field", "range", "range_rate"),
    ),
    Product(
        "range_azimuth_mask",
        lambda data: data.truth.range_azimuth_mask(),
        ("causes",),
        axes=("field", "range", "azimuth"),
    ),
)
PRODUCTS = {product.name: product for product in BUILT_IN}
DEFAULT_OUTPUTS = tuple(name for name, product in PRODUCTS.items() if product.layout != "array")
"""What a radar makes unless it lists its `outputs`."""


def add_product(product: Product) -> None:
    """Make an `array` an output that a radar can list. Call this in a scenario's plug-in."""
    name = product.name
    if not (name.isascii() and name.isidentifier()) or "__" in name:
        raise UserError(f"'{name}' cannot name a topic; use letters, digits and single underscores")
    if name in DEFAULT_OUTPUTS or name in RESERVED:
        raise UserError(f"the name '{name}' is taken; give the new output another")
    PRODUCTS[name] = product


def products_named(names: Iterable[str]) -> list[Product]:
    """Look up outputs, in the table's order."""
    names = {names} if isinstance(names, str) else set(names)
    for name in sorted(names - PRODUCTS.keys()):
        raise UserError(unknown("output", name, PRODUCTS))
    return [product for product in PRODUCTS.values() if product.name in names]
