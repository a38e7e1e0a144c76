"""Every case, under the name of the picture that shows it."""

from validation import (
    approximations,
    built_in,
    calibration,
    clutter,
    covers,
    curved,
    diffuse,
    extended,
    fading,
    ghosts,
    invariance,
    layers,
    mirrors,
    motion,
    multipath,
    weather,
)
from validation.checks import Case

PICTURES: dict[str, list[Case]] = {
    "calibration": [
        calibration.plates,
        calibration.dihedrals,
        calibration.trihedrals,
        calibration.round_bodies,
        calibration.turned_plate,
        calibration.growing_plate,
        extended.yawed_strip,
        extended.detailed_car,
    ],
    "built_in": [built_in.cars_against_3gpp, built_in.breathing],
    "curved": [curved.near_trihedrals, curved.round_meshes, curved.far_cars],
    "mirrors": [mirrors.against_stock, mirrors.wedge],
    "layers": [layers.every_kind_of_path, layers.stacks, layers.solids],
    "multipath": [multipath.over_a_road, multipath.guard_rail, diffuse.street_canyon],
    "ghosts": [ghosts.sphere_beside_a_wall],
    "roads": [clutter.backscatter, clutter.mirror_loss, fading.four_paths, fading.ray_count],
    "weather": [weather.stated_targets, weather.losses, weather.rain_clutter],
    "covers": [covers.transmission, covers.angle_error],
    "motion": [
        motion.spinning,
        motion.eighth_of_a_wavelength,
        approximations.arrays,
        approximations.traces,
        invariance.utm,
        invariance.bounce_counts,
    ],
}
