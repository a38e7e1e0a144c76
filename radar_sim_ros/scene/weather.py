"""The scenario's `weather` block."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from radar_sim_ros.base.settings import Settings
from radar_sim_ros.scene.materials import Material

WET_MATERIALS = {
    "asphalt": "wet_asphalt",
    "asphalt_concrete": "wet_asphalt",
    "soil": "wet_ground",
    "very_dry_ground": "wet_ground",
    "medium_dry_ground": "wet_ground",
}
WindSpeed = Annotated[float, Field(ge=-100, le=100)]


class Weather(Settings):
    """The air, and the water in it. The defaults are the ITU's standard atmosphere at sea level."""

    rain_mm_h: float = Field(0.0, ge=0, le=500)
    fog_g_m3: float = Field(0.0, ge=0, le=10)
    """The density of liquid water."""
    temperature_c: float = Field(15.0, ge=-60, le=60)
    humidity_percent: float = Field(58.0, ge=0, le=100)
    pressure_hpa: float = Field(1013.25, ge=200, le=1200)
    wind: tuple[WindSpeed, WindSpeed, WindSpeed] = (0.0, 0.0, 0.0)
    """The air's velocity in the world frame, m/s. It carries the rain."""
    air_loss: bool = True
    """Whether oxygen and water vapour absorb."""
    rain_clutter: bool = True
    wet_roads: bool | None = None
    """By default, whether it rains."""

    def wetted(self, material: str | Material, custom: Mapping[str, Material]) -> str | Material:
        """Return the material that a surface has in this weather. A `custom` one never changes."""
        wet = self.rain_mm_h > 0 if self.wet_roads is None else self.wet_roads
        if wet and isinstance(material, str) and material not in custom:
            return WET_MATERIALS.get(material, material)
        return material
