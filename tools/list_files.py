#!/usr/bin/env python3
"""list_files.py ROOT PATTERN...: lists the files below ROOT that match; a pattern that starts with ! excludes."""
import sys
from pathlib import Path

root = Path(sys.argv[1])
found: set[Path] = set()
for pattern in sys.argv[2:]:
    if pattern.startswith("!"):
        found -= set(root.glob(pattern[1:]))
    else:
        found |= set(root.glob(pattern))
print("\n".join(str(path.relative_to(root)) for path in sorted(found)))
