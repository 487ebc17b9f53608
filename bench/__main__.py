"""Runs the rows and prints a Markdown table. Exits with 1 when a row is invalid or, at full size, misses its bar."""
import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
import tempfile
from pathlib import Path

from . import rows
from .harness import ROWS, Bench, Invalid


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them when none is named")
    parser.add_argument("--list", action="store_true", help="name the rows")
    parser.add_argument("--quick", action="store_true", help="a fiftieth of the work, once: only tries the rows out")
    parser.add_argument("--rounds", type=int, help="how often each side runs (default 5)")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in ROWS:
            parser.error(f"there is no row '{name}'; the rows are {', '.join(ROWS)}")
    return arguments


def print_cells(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(bench: Bench) -> None:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, Linux {platform.release()}.",
          "Quick size: the figures mean little." if bench.quick else f"Medians of {bench.rounds} rounds.", end="\n\n")
    print_cells("row", "figure", "median", "spread", "bar", "from")
    print_cells(*["---"] * 6)


def run_row(bench: Bench, name: str) -> bool:
    good = True
    try:
        for figure in ROWS[name](bench):
            print_cells(name, *figure.cells())
            good &= figure.holds or bench.quick
    except Invalid as reason:
        print_cells(name, "INVALID", "", "", "", "")
        print(reason, file=sys.stderr)
        return False
    return good


def main() -> int:
    for module in pkgutil.iter_modules(rows.__path__):
        importlib.import_module(f"{rows.__name__}.{module.name}")
    arguments = parse_arguments()
    if arguments.list:
        for name, function in ROWS.items():
            print(f"{name:18}{function.__doc__}")
        return 0
    with tempfile.TemporaryDirectory(prefix="probelet-bench-") as folder:
        bench = Bench(Path(folder), arguments.quick, arguments.rounds or (1 if arguments.quick else 5))
        print_heading(bench)
        return 0 if all([run_row(bench, name) for name in arguments.rows or ROWS]) else 1


sys.exit(main())
