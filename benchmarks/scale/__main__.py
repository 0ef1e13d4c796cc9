"""
Measure offbeat at scale, on the embedded database as shipped. Let nothing else run.

    tick      one tick of 100,000 series, against the COPY that filled the inbox and against the textbook worker
    restart   from starting `offbeat worker` to a committed sample of each of those series
    latency   from the COPY of a spike to the webhook, while they stream
    hold      a million series streaming through the SQL inbox: backlog, processor time and memory
    disk      bytes for each compacted point, of FILEs or of generated series
    idle      processor time of `offbeat up` and Postgres when nothing arrives
    help      `offbeat --help`

All of it takes about 45 minutes, 12 GB of memory and 35 GB of temporary disk.
"""

import argparse
import time
from pathlib import Path

from benchmarks.scale import parts
from benchmarks.scale.learned import learn_all
from benchmarks.scale.seeding import seed
from benchmarks.scale.shapes import Shapes
from benchmarks.scale.site import new_site
from benchmarks.scale.writer import Writer
from offbeat.worker.restore import CHECKPOINT_EVERY

_ON_ONE_FLEET = {"tick": parts.tick, "restart": parts.restart, "latency": parts.latency}
_PARTS = [*_ON_ONE_FLEET, "hold", "disk", "idle", "help"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS, metavar="PART")
    parser.add_argument("--series", type=int, default=100_000, help="for tick, restart and latency")
    parser.add_argument("--held", type=int, default=1_000_000, help="series for hold")
    parser.add_argument("--minutes", type=int, default=20, help="for hold")
    parser.add_argument("--scattered", action="store_true", help="each series, not each host, has a second of its own")
    parser.add_argument("--learned", type=int, default=1000, help="series that really learn; the rest are copies")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", nargs="+", type=Path, default=[], metavar="FILE", help="for disk")
    asked = parser.parse_args()
    if {*_ON_ONE_FLEET, "hold"} & {*asked.only}:
        shapes = Shapes(asked.learned, asked.seed)
        # Some way back, so that the minutes which `tick` sends in a row do not lie in the future.
        learned = learn_all(shapes, int(time.time() // 60) - CHECKPOINT_EVERY - 5)
        parts.say(f"{shapes.count:,} series have learned")
    if chosen := [measure for name, measure in _ON_ONE_FLEET.items() if name in asked.only]:
        with new_site() as site:
            writer = Writer(site.url, seed(site.engine, asked.series, shapes, learned, minutes_to_run=20))
            for measure in chosen:
                measure(site, writer)
    if "hold" in asked.only:
        with new_site() as site:
            seeded = seed(site.engine, asked.held, shapes, learned, asked.minutes)
            del learned
            parts.say(f"{asked.held:,} series are seeded")
            parts.hold(site, seeded, asked.minutes, scattered=asked.scattered)
    if "disk" in asked.only:
        parts.disk(asked.files)
    if "idle" in asked.only:
        parts.idle()
    if "help" in asked.only:
        parts.help_text()


if __name__ == "__main__":
    main()
