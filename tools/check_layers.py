#!/usr/bin/env python3
"""check_layers.py STAMP FILE...: fails when a file in src/ includes a header that is not from a lower layer."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"

# From the lowest layer up. A subdirectory that is not named here belongs to its parent.
LAYERS = [
    "base",
    "arch",
    "spec model kernel symbols",
    "bpf stream syscall values",
    "compile",
    "object systrace",
    "routines",
    "filter",
    "probe perfdata output",
    "instance systrace/output",
    "link",
    "live",
    "systrace/live",
    "api",
    "cli",
]
LAYER_OF = {directory: layer for layer, directories in enumerate(LAYERS) for directory in directories.split()}


def directory_of(path: Path) -> str | None:
    """The innermost directory of LAYERS that holds a path below src/."""
    for parent in path.parents:
        if str(parent) in LAYER_OF:
            return str(parent)
    return None


def faults(path: Path) -> Iterator[str]:
    own = directory_of(path.resolve().relative_to(SOURCES))
    if own is None:
        yield f"{path}:1: error: this directory has no layer; give it one in tools/check_layers.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*["<](?:\.\./)*([^">]+)', line)
        if not include or not (SOURCES / include[1]).exists():
            continue
        other = directory_of(Path(include[1]))
        if other and other != own and LAYER_OF[other] >= LAYER_OF[own]:
            yield (f"{path}:{number}: error: src/{own} (layer {LAYER_OF[own]}) may include only from lower "
                   f"layers, and src/{other} is in layer {LAYER_OF[other]}")


found = [fault for name in sys.argv[2:] for fault in faults(Path(name))]
if found:
    sys.exit("\n".join(found))
Path(sys.argv[1]).touch()
