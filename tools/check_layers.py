#!/usr/bin/env python3
"""check_layers.py STAMP FILE...: fails when a file in src/ includes from a folder that is not below its own."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LEVELS = [
    "base",
    "spec model kernel symbols",
    "script stream syscall",
    "filter",
    "probe codegen perfdata output",
    "live",
    "api",
    "cli",
]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders.split()}


def faults(path: Path) -> Iterator[str]:
    folder = path.parent.name
    if folder not in LEVEL_OF:
        yield f"{path}:1: error: src/{folder} has no level; give it one in tools/check_layers.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*["<](?:\.\./)*(\w+)/', line)
        if include and include[1] != folder and LEVEL_OF.get(include[1], -1) >= LEVEL_OF[folder]:
            yield (f"{path}:{number}: error: src/{folder} (level {LEVEL_OF[folder]}) may include only from lower "
                   f"levels, and src/{include[1]} is at level {LEVEL_OF[include[1]]}")


found = [fault for name in sys.argv[2:] for fault in faults(Path(name))]
if found:
    sys.exit("\n".join(found))
Path(sys.argv[1]).touch()
