"""The live node, on real ROS 2 in a private network: python -m benchmarks.node [PART ...]

delivery  every cube reaches a subscriber and the bag; needs 9 GB of disk for a while
overhead  the CPU time that the node adds to an offline frame, in two scenes; the default part
scenes    the same in five more
memory    resident memory, with objects coming and going

Set RADAR_SIM_TEST_BUILD to a folder, to keep the build from one run to the next.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[1] / "test"
PARTS = ("delivery", "overhead", "scenes", "memory")
RMWS = ("rmw_fastrtps_cpp", "rmw_cyclonedds_cpp")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--frames", type=int, default=0, help="in place of each part's own count")
    parser.add_argument("--rmw", choices=RMWS, help="by default, both for delivery")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part '{min(unknown)}'")
    sys.path.insert(0, str(TESTS))
    from ros import installation

    if reason := installation.obstacle():
        sys.exit(f"needs real ROS 2: {reason}")
    with tempfile.TemporaryDirectory() as scratch:
        environment = installation.build(Path(scratch)) | {"ROS_HOME": scratch}
        environment["PYTHONPATH"] += f":{TESTS}"
        environment["CYCLONEDDS_URI"] = installation.STOCK_BUFFERS
        for part in options.parts or ["overhead"]:
            for rmw in [options.rmw] if options.rmw else RMWS if part == "delivery" else RMWS[:1]:
                print(f"\n{part}, on {rmw}", flush=True)
                # Not `-m`, which would put the checkout before the built package.
                script = os.fspath(Path(__file__).with_name("live.py"))
                subprocess.run(
                    [*installation.ISOLATED, sys.executable, script, part, str(options.frames)],
                    env=environment | {"RMW_IMPLEMENTATION": rmw},
                    check=True,
                )


if __name__ == "__main__":
    main()
