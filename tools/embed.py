#!/usr/bin/env python3
"""embed.py OUTPUT.c "NAME..." FILE...: writes the table behind src/base/embedded.h."""
import hashlib
import sys
from pathlib import Path

names = sys.argv[2].split()
contents = [Path(path).read_bytes() for path in sys.argv[3:]]
headers = hashlib.sha256()
lines = ['#include "base/embedded.h"']
for index, (name, content) in enumerate(zip(names, contents, strict=True)):
    escaped = "".join(f"\\{byte:o}" for byte in content)
    lines.append(f'static const char file_{index}[] __attribute__((aligned(8))) = "{escaped}";')
    if name.startswith("include/"):
        headers.update(name.encode() + b"\0" + content)
lines.append("const struct pl_embedded pl_embedded_files[] = {")
lines += [f'\t{{ "{name}", file_{index}, sizeof(file_{index}) - 1 }},' for index, name in enumerate(names)]
lines.append("\t{ 0 },\n};")
lines.append(f'const char pl_embedded_headers_digest[] = "{headers.hexdigest()}";')
Path(sys.argv[1]).write_text("\n".join(lines) + "\n")
