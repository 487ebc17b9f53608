"""Builds tests/programs/arguments.* with each compiler, once for the whole run."""
import subprocess

import pytest

from rig import ROOT

COMPILERS = {"gcc": "c", "clang": "c", "g++": "cc", "clang++": "cc", "rustc": "rs", "go": "go"}
BUILDS = [f"{compiler}-O{level}" for compiler in COMPILERS for level in "02"]


def build_command(compiler, level, output):
    source = ROOT / f"tests/programs/arguments.{COMPILERS[compiler]}"
    if compiler == "go":
        return ["go", "build", *(["-gcflags=-N -l"] if level == "0" else []), "-o", output, source]
    if compiler == "rustc":
        return ["rustc", "-g", f"-Copt-level={level}", "-o", output, source]
    standard = ["-std=c++17"] if "++" in compiler else []
    return [compiler, *standard, "-g", f"-O{level}", "-w", "-o", output, source]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Gives the path of the program for one of BUILDS."""
    folder = tmp_path_factory.mktemp("arguments")
    environment = {"PATH": "/usr/bin", "HOME": folder}

    def path(build):
        if not (folder / build).exists():
            subprocess.run(build_command(*build.split("-O"), folder / build), env=environment, check=True)
        return folder / build
    return path
