"""What a profile leaves out: the antennas, power and noise of TI's evaluation boards.

docs/reference/profiles.md says which of these values are published and which are assumed.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from radar_sim_ros.base.settings import Vector
from radar_sim_ros.errors import UserError
from radar_sim_ros.sensor.frontend import Frontend, Leakage, PhaseNoise
from radar_sim_ros.sensor.pattern import Pattern
from radar_sim_ros.sensor.ti.script import Command, Script

ElementGrid = tuple[tuple[float, float], ...]
"""Each channel's steps to the radar's left and up, starting with TX1 or RX1."""


@dataclass(frozen=True)
class Board:
    name: str
    platform: str
    """As TI's Demo Visualizer names it."""
    band_ghz: tuple[float, float]
    pitch: float
    """Metres per step: half the wavelength that the antennas were laid out for."""
    tx: ElementGrid
    rx: ElementGrid
    pattern: Pattern
    tx_power_dbm: float
    frontend: Frontend
    """A profile overrides its gain, its high-pass corners and the ADC's bits."""
    highpass: tuple[tuple[float, ...], ...] = (
        (175e3, 235e3, 350e3, 700e3),
        (350e3, 700e3, 1.4e6, 2.8e6),
    )
    """Hz, for each stage and each code of its corner."""
    lanes: Literal[2, 4] | None = 2
    """The lanes of its LVDS port. The xWRL devices have none."""
    chips: int = 1
    inverted_tx: tuple[int, ...] = ()
    inverted_rx: tuple[int, ...] = ()
    """The antennas, counted from 0, that are fed from the opposite side, as in TI's profiles."""

    def positions(self, grid: ElementGrid, channels: tuple[int, ...]) -> list[Vector]:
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
    pitch=2.426e-3,
    tx=((0, 0), (2, 0), (2, -2)),
    rx=((0, 0), (0, -1), (1, -1), (1, 0)),
    inverted_rx=(1, 2),
    pattern=Pattern(gain_dbi=5, beamwidth_deg=(90, 90)),
)
AOP = replace(
    ODS,
    name="iwr6843aop",
    platform="xWR68xx_AOP",
    pitch=2.5e-3,
    tx=((0, 0), (2, -2), (0, -2)),
    rx=((1, -1), (1, 0), (0, -1), (0, 0)),
    inverted_rx=(1, 3),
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
BOOST_2243 = replace(
    BOOST,
    name="awr2243boost",
    platform="xWR22xx",
    tx_power_dbm=13,
    frontend=_frontend(13, 20e6, -94),
    lanes=4,
)
BOOST_6432 = replace(
    ISK,
    name="iwrl6432boost",
    platform="xWRL6432",
    band_ghz=(57, 64),
    pitch=2.418e-3,
    tx=((0, 0), (1, 0)),
    rx=((0, 0), (1, -1), (2, 0)),
    inverted_tx=(1,),
    inverted_rx=(1,),
    pattern=Pattern(gain_dbi=5, beamwidth_deg=(90, 80)),
    tx_power_dbm=11,
    frontend=_frontend(12.5, 5e6, -89),
    highpass=((300e3, 350e3, 700e3, 1.4e6, 2.8e6),),
    lanes=None,
)
BOOST_1432 = replace(
    BOOST_6432,
    name="iwrl1432boost",
    platform="xWRL1432",
    band_ghz=(76, 81),
    pitch=1.94e-3,
    inverted_tx=(),
    inverted_rx=(),
    frontend=_frontend(14, 5e6, -89),
)
CASCADE = replace(
    BOOST_2243,
    name="mmwcas-rf-evm",
    platform="cascade",
    pitch=1.95177e-3,
    tx=((11, 6), (10, 4), (9, 1), *((left, 0) for left in range(32, -1, -4))),
    rx=tuple((first + n, 0) for first in (11, 50, 46, 0) for n in range(4)),
    lanes=None,
    chips=4,
)
BOARDS = (
    replace(
        BOOST,
        name="awr1443boost",
        platform="xWR14xx",
        frontend=_frontend(15, 15e6, -93),
        lanes=4,
    ),
    replace(
        BOOST,
        name="awr1642boost",
        platform="xWR16xx",
        tx=((0, 0), (4, 0)),
        frontend=_frontend(15, 5e6, -93),
    ),
    BOOST,
    replace(
        BOOST,
        name="awr1843aop",
        platform="xWR18xx_AOP",
        tx=((0, 0), (0, -1), (0, -2)),
        rx=((3, 0), (2, 0), (1, 0), (0, 0)),
        pattern=AOP.pattern,
    ),
    BOOST_2243,
    CASCADE,
    replace(
        EVM_2944,
        name="awr2544lop",
        platform="AWR2544",
        tx=((0, 0), (4, 0), (8, 0), (2, 1.6)),
        frontend=_frontend(12, 20e6, -95),
    ),
    EVM_2944,
    replace(EVM_2944, name="awr2944pevm", platform="AWR2X44P", frontend=_frontend(11, 20e6, -95)),
    BOOST_1432,
    BOOST_6432,
    replace(
        BOOST_6432,
        name="iwrl6432aop",
        platform="xWRL6432_AOP",
        pitch=2.5e-3,
        tx=((0, 0), (2, 0)),
        rx=((1, -1), (0, -1), (1, 0)),
    ),
    ISK,
    ODS,
    AOP,
)


def choose_board(script: Script, name: object) -> Board:
    """The board of that name, or with None the one that the file describes."""
    if name is None:
        board = _board_of_platform(script)
        geometry = script.every("antGeometryCfg")
        return _with_geometry(board, geometry[-1]) if geometry else board
    for board in BOARDS:
        if _is_named(board, str(name)):
            return board
    raise UserError(f"{script.path}: unknown board '{name}'; choose from {_names(BOARDS)}")


def _with_geometry(board: Board, line: Command) -> Board:
    """Apply an antGeometryCfg: a row and a column for each virtual channel, then two spacings.

    Rows count downwards. Spacings are in mm on the xWRL devices, and in wavelengths on the others.
    """
    numbers = [line.number(word) for word in line.words]
    n_rx, count = len(board.rx), len(board.tx) * len(board.rx)
    if len(numbers) not in (2 * count, 2 * count + 2):
        raise line.error(
            f"takes a row and a column for each of the {count} virtual channels of {board.name}, "
            f"and two spacings, got {len(numbers)} numbers; give `board` to use its layout instead"
        )
    unit = 1e-3 / board.pitch if board.platform.startswith("xWRL") else 2
    across, down = [spacing * unit for spacing in numbers[2 * count :]] or (1, 1)
    places = [complex(numbers[2 * n + 1], numbers[2 * n]) for n in range(count)]
    rx, tx = places[:n_rx], [place - places[0] for place in places[::n_rx]]
    if places != [one + other for one in tx for other in rx]:
        raise line.error("no placement of transmitters and receivers gives this virtual array")

    def grid(elements: list[complex]) -> ElementGrid:
        return tuple((e.real * across, (elements[0].imag - e.imag) * down) for e in elements)

    return replace(board, tx=grid(tx), rx=grid(rx))


def _board_of_platform(script: Script) -> Board:
    choices: tuple[Board, ...] = BOARDS
    if script.platform is None and script.spellings:
        reason = f"{script.path}: this {script.kind} does not say which antennas it is for"
    elif script.platform is None:
        reason = f"{script.path}: no '% Platform:' line says which antennas the profile is for"
    else:
        (platform,) = script.platform.words
        # The xWR64xx demos run on the boards of the xWR68xx.
        family = platform.lower().replace("64xx", "68xx")
        fitting = tuple(b for b in BOARDS if b.platform.lower() == family or _is_named(b, platform))
        if len(fitting) == 1:
            return fitting[0]
        choices = fitting or BOARDS
        count = "several boards" if fitting else "no built-in board"
        reason = script.platform.message(f"{platform} fits {count}")
    raise UserError(
        f"{reason}; give `board`, as in {{profile: {script.path.name}, board: NAME}} in a "
        f"scenario or a sensor YAML, or --board NAME; choose from {_names(choices)}"
    )


def _is_named(board: Board, name: str) -> bool:
    """A chip's name alone, such as awr2243, stands for its BOOST board."""
    return _key(board.name) in (_key(name), _key(f"{name}boost"))


def _key(name: str) -> str:
    """A chip's automotive (AWR) and industrial (IWR) grades share a board layout."""
    return re.sub(r"^[aix]wr|evm$|[-_ ]", "", name.lower())


def _names(boards: tuple[Board, ...]) -> str:
    return ", ".join(board.name for board in boards)
