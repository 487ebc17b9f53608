#!/usr/bin/env python3
"""
manpage.py PROBELET SCDOC PAGE.1.scd: prints a manual page. The file gives the description, and the program's --help
gives the name, the synopsis and the options or commands, which go before the examples.
"""
import re
import subprocess
import sys
from pathlib import Path


def literal(text: str) -> str:
    """Escapes what scdoc would take for markup."""
    return re.sub(r"([\\*_]|^[-.#|\[\];\d])", r"\\\1", text)


def entries(lines: list[str]) -> str:
    """Turns headings ("Title:") and two-column lines into subsections and definitions."""
    text = ""
    for line in lines:
        columns = re.fullmatch(r" +((?:-\w, )?--[\w-]+(?: ?[A-Z\[]\S*(?= ))?|[\w-]+) +(.*)", line)
        if columns:
            text += f"*{literal(columns[1])}*\n\t{literal(columns[2])}\n\n"
        elif line.endswith(":"):
            text += f"## {line[:-1]}\n\n"
        elif line:
            text += literal(line.strip()) + "\n\n"
    return text


probelet, scdoc, path = sys.argv[1:]
name = Path(path).name.removesuffix(".1.scd")
command = name.split("-")[1:]
usage, _, *rest = subprocess.check_output([Path(probelet).absolute(), *command, "--help"], text=True).splitlines()
summary = rest.pop(0).rstrip(".") if command else "Trace Linux with a few lines of C"
description, heading, examples = Path(path).read_text().partition("# EXAMPLES")
page = f"""{name}(1)

# NAME

{name} - {literal(summary[0].lower() + summary[1:])}

# SYNOPSIS

{literal(usage.removeprefix("usage: "))}

{description}
# {"OPTIONS" if command else "COMMANDS"}

{entries(rest)}{heading}{examples}"""
sys.exit(subprocess.run([scdoc], input=page, text=True).returncode)
