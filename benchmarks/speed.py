"""Times every way into streamnb beside its peer, and prints Markdown tables.

  python benchmarks/speed.py DATA --chart docs/speed.svg
  python benchmarks/speed.py DATA --rows worker --workloads chinese --rounds 1 --scale 0.25

docs/benchmarks.md gives the method.
"""

import argparse
import compileall
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from races import backlogs, bot, commands, growth, latency, library, start_up
from races.figures import Figure, Table, markdown
from races.programs import PACKAGE
from races.workloads import WORKLOADS, Workload

BARS, OTHERS, GROWTH, STARTING, BOT = "Through", "Worker", "One worker, with", "Command", "The bot"


class Row(NamedTuple):
    measure: Callable[[Workload], Iterable[Figure]]
    table: str = BARS
    workloads: tuple[str, ...] = tuple(WORKLOADS)
    rounds: int = 3


ROWS = {
    "worker": Row(backlogs.messages),
    "ids": Row(backlogs.ids_and_feedback),
    "lone": Row(latency.lone_message),
    "feedback": Row(backlogs.feedback),
    "learn": Row(commands.learn, rounds=1),
    "predict_many": Row(library.predict_many),
    "predict_one": Row(library.predict_one),
    "learn_one": Row(library.learn_one),
    "send_many": Row(library.send_many),
    "classify": Row(commands.classify, rounds=1),
    "others": Row(backlogs.other_workers, OTHERS, ("tweets",)),
    "growth": Row(growth.tenfold, GROWTH, ("chat", "tweets")),
    "start": Row(start_up.light_commands, STARTING, ("tweets",), rounds=7),
    "compile": Row(start_up.first_run, STARTING, ("tweets",), rounds=1),
    "bot": Row(bot.mood_and_rules, BOT, ("tweets",), rounds=5),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="has a folder for each set, with train.jsonl and test.jsonl")
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=" ".join(ROWS)
    )
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--rounds", type=int, help="turns for each side (default: 3, and 1 for the long rows)"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--chart", type=Path, help="draw the first table in this .svg or .png file")
    parser.add_argument(
        "--peers-script",
        type=Path,
        default=Path(__file__).with_name("peers.py"),
        help="runs the peers that are stream workers",
    )
    options = parser.parse_args()
    if options.scale <= 0 or (options.rounds is not None and options.rounds < 1):
        parser.error("--scale and --rounds must be above zero")
    if options.chart and all(ROWS[name].table != BARS for name in options.rows):
        parser.error("--chart needs a row of the first table")
    for name in options.rows:
        if not set(ROWS[name].workloads) & set(options.workloads) and options.rows != list(ROWS):
            parser.error(f"the row `{name}` needs the workload {' or '.join(ROWS[name].workloads)}")
    return options


def measure(name: str, kind: str, options: argparse.Namespace, table: Table) -> None:
    row, started = ROWS[name], time.monotonic()
    workload = Workload(kind, options.data, options.scale, options.rounds or row.rounds, options.peers_script)
    for figure in row.measure(workload):
        table.setdefault(figure.subject, {})["Time" if row.table == STARTING else workload.title] = figure
        print(f"{kind}: {figure.subject}: {figure.cell}", file=sys.stderr)
    print(f"{kind}: `{name}` took {time.monotonic() - started:.0f} s", file=sys.stderr)


def main() -> None:
    options = parse_options()
    # An install has bytecode, as the peers do. A checkout may not.
    compileall.compile_dir(PACKAGE, quiet=2)
    tables: dict[str, Table] = {}
    try:
        for name in options.rows:
            for kind in options.workloads:
                if kind in ROWS[name].workloads:
                    measure(name, kind, options, tables.setdefault(ROWS[name].table, {}))
    finally:
        print("\n\n".join(markdown(heading, table) for heading, table in tables.items() if table))
    if options.chart:
        from races.chart import draw

        draw(tables[BARS], options.chart)


if __name__ == "__main__":
    main()
