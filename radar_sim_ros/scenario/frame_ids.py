"""Check that each radar's `frame_id` names a TF frame at the radar's own pose."""

from collections.abc import Iterable

from radar_sim_ros.scene.placement import Placement

POSE_KEYS = tuple(key for key in Placement.model_fields if key != "name")


def check_frame_ids(
    radars: Iterable[tuple[Placement, str]], objects: Iterable[Placement], world_frame: str
) -> None:
    """Raise a ValueError if a radar's points would be drawn in the wrong place."""
    names = {item.name for item in objects}
    first: dict[str, Placement] = {}
    for radar, frame_id in radars:
        mounted_on = radar.frame or radar.parent or world_frame
        if frame_id == mounted_on:
            if radar.scripted or any(radar.position) or any(radar.rpy_deg):
                raise ValueError(
                    f"'{radar.name}' is offset from '{frame_id}', so its messages cannot be in "
                    "that frame; give it a frame_id of its own"
                )
        elif frame_id == world_frame or frame_id in names:
            raise ValueError(
                f"'{radar.name}': its frame_id '{frame_id}' is the name of "
                f"{'the world frame' if frame_id == world_frame else 'an object'}; choose another"
            )
        other = first.setdefault(frame_id, radar)
        if any(getattr(radar, key) != getattr(other, key) for key in POSE_KEYS):
            raise ValueError(
                f"'{other.name}' and '{radar.name}' are in different places, but both have the "
                f"frame_id '{frame_id}'; give each its own"
            )
