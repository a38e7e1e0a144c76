"""Settings with optional keys that are stored only when they are used."""

from typing import Any, ClassVar

from pydantic import SerializerFunctionWrapHandler, model_serializer

from radar_sim_ros.base.settings import Settings


class SparseSettings(Settings):
    """Omits unset `stored_if_set` keys, so older sensor descriptions and digests are unchanged."""

    stored_if_set: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = {key for key in self.stored_if_set if getattr(self, key) is None}
        return {key: value for key, value in serialize(self).items() if key not in unused}
