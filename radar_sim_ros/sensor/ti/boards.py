"""What a profile leaves out: the antennas, power and noise of TI's evaluation boards.

docs/profiles.md says which of these values are published and which are assumed.
"""

import re
from dataclasses import dataclass, replace

from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.frontend import Frontend, Leakage, PhaseNoise
from radar_sim_ros.sensor.pattern import Pattern
from radar_sim_ros.sensor.ti.script import Script
from radar_sim_ros.settings import Vector

Grid = tuple[tuple[float, float], ...]
"""Each channel's steps to the radar's left and up, starting with TX1 or RX1."""


@dataclass(frozen=True)
class Board:
    name: str
    platform: str
    """As TI's Demo Visualizer names it."""
    band_ghz: tuple[float, float]
    pitch: float
    """Metres a step: half the wavelength that the antennas were laid out for."""
    tx: Grid
    rx: Grid
    pattern: Pattern
    tx_power_dbm: float
    frontend: Frontend
    """But for what a profile sets: the gain, the high-pass corners and the ADC's bits."""
    highpass: tuple[tuple[float, ...], ...] = (
        (175e3, 235e3, 350e3, 700e3),
        (350e3, 700e3, 1.4e6, 2.8e6),
    )
    """Hz, for each stage and each code of its corner."""

    def positions(self, grid: Grid, channels: tuple[int, ...]) -> list[Vector]:
        return [(0.0, self.pitch * grid[n][0], self.pitch * grid[n][1]) for n in channels]


def _frontend(noise_figure_db: float, lowpass: float, phase_noise: float) -> Frontend:
    return Frontend(
        noise_figure_db=noise_figure_db,
        late_noise_share=0.13,
        lowpass=lowpass,
        passband=0.88,
        leakage=Leakage(isolation_db=35),
        phase_noise=PhaseNoise(dbc_per_hz=phase_noise),
        gain_error_db=0.1,
        phase_error_deg=1,
    )


BOOST = Board(
    name="awr1843boost",
    platform="xWR18xx",
    band_ghz=(76, 81),
    pitch=1.94e-3,
    tx=((0, 0), (2, 1), (4, 0)),
    rx=((0, 0), (1, 0), (2, 0), (3, 0)),
    pattern=Pattern(gain_dbi=11, beamwidth_deg=(66, 30)),
    tx_power_dbm=12,
    frontend=_frontend(15, 10e6, -93),
)
ISK = replace(
    BOOST,
    name="iwr6843isk",
    platform="xWR68xx",
    band_ghz=(60, 64),
    pitch=2.5e-3,
    pattern=Pattern(gain_dbi=7, beamwidth_deg=(80, 40)),
    frontend=_frontend(12, 10e6, -93),
)
ODS = replace(
    ISK,
    name="iwr6843isk-ods",
    tx=((0, 0), (2, 0), (2, -2)),
    rx=((0, 0), (0, -1), (1, -1), (1, 0)),
    pattern=Pattern(gain_dbi=5, beamwidth_deg=(90, 90)),
)
AOP = replace(
    ODS,
    name="iwr6843aop",
    platform="xWR68xx_AOP",
    tx=((0, 0), (2, -2), (0, -2)),
    rx=((1, -1), (1, 0), (0, -1), (0, 0)),
    tx_power_dbm=10,
)
EVM_2944 = replace(
    BOOST,
    name="awr2944evm",
    platform="AWR294X",
    tx=((0, 0), (2, 1.6), (4, 0), (8, 0)),
    pattern=Pattern(gain_dbi=13, beamwidth_deg=(60, 6)),
    tx_power_dbm=13,
    frontend=_frontend(12, 15e6, -95),
    highpass=((300e3, 350e3, 700e3, 1.4e6),) * 2,
)
BOARDS = (
    replace(BOOST, name="awr1443boost", platform="xWR14xx", frontend=_frontend(15, 15e6, -93)),
    replace(
        BOOST,
        name="awr1642boost",
        platform="xWR16xx",
        tx=((0, 0), (4, 0)),
        frontend=_frontend(15, 5e6, -93),
    ),
    BOOST,
    replace(
        EVM_2944,
        name="awr2544lop",
        platform="AWR2544",
        tx=((0, 0), (4, 0), (8, 0), (2, 1.6)),
        frontend=_frontend(12, 20e6, -95),
    ),
    EVM_2944,
    ISK,
    ODS,
    AOP,
)


def choose_board(script: Script, name: object) -> Board:
    """The board of that name, or with None the only one that the platform line can mean."""
    if name is not None:
        for board in BOARDS:
            if _key(board.name) == _key(str(name)):
                return board
        raise UserError(f"{script.path}: unknown board '{name}'; choose from {_names(BOARDS)}")
    choices: tuple[Board, ...] = BOARDS
    if script.platform is None:
        reason = f"{script.path}: no '% Platform:' line says which antennas the profile is for"
    else:
        (platform,) = script.platform.words
        fitting = tuple(board for board in BOARDS if board.platform.lower() == platform.lower())
        if len(fitting) == 1:
            return fitting[0]
        choices = fitting or BOARDS
        count = "several boards" if fitting else "no built-in board"
        reason = script.platform.says(f"{platform} fits {count}")
    raise UserError(
        f"{reason}; give `board`, as in {{profile: {script.path.name}, board: NAME}} in a "
        f"scenario or a sensor YAML, or --board NAME; choose from {_names(choices)}"
    )


def _key(name: str) -> str:
    """A chip's automotive (AWR) and industrial (IWR) grades share a board layout."""
    return re.sub(r"^[aix]wr|evm$|[-_ ]", "", name.lower())


def _names(boards: tuple[Board, ...]) -> str:
    return ", ".join(board.name for board in boards)
