"""Every argument and result of probelet trace, against strace's for the same run. With -s, pytest prints the scores."""
import functools
import http.server
import shutil
import threading

import pytest

from rig import ROOT
from strace_peer import Score, compare, compare_thread

SCENES = ["files", "terminal", "waits", "tasks", "options", "messages", "netlink"]


# Debian's strace for arm64 reads a 32-bit program's structs as if they had 64 bits.
@pytest.mark.parametrize("program", ["structs", pytest.param("structs_32", marks=pytest.mark.arch("x86_64"))])
def test_structs_equal_those_of_strace(host, program):
    if host.run(program, check=False).status:
        pytest.skip("this kernel runs no 32-bit programs")
    score = compare(host, program, *SCENES)
    assert score.differing == [] and score.values > 900
    # The C library of i386 makes this call, whose struct probelet does not decode.
    assert [line for line, _ in score.missed if not line.startswith("set_thread_area(")] == []


@pytest.mark.parametrize("decoded, missed, differing", [
    ({"st_mode": "S_IFREG|0644", "st_size": 7}, 0, 0),
    ({"st_mode": "S_IFREG|0644", "st_size": 8}, 0, 1),
    ({"st_mode": "S_IFDIR|0644", "st_size": 7}, 0, 1),
    ({"st_mode": "S_IFREG|0645", "st_size": 7}, 0, 1),
    ({"st_mode": "0100644", "st_size": 7}, 1, 0),
    ("0x7000", 1, 0),
])
def test_the_comparison_finds_what_is_wrong(decoded, missed, differing):
    score = Score()
    event = {"event": "syscalls:fstat", "fields": {"fd": 3, "statbuf": "0x7000"}, "decoded": {"statbuf": decoded}}
    compare_thread(score, ["fstat(3, {st_mode=S_IFREG|0644, st_size=7}) = 0"], [event | {"result": 0}])
    assert (len(score.missed), len(score.differing)) == (missed, differing)


@pytest.fixture
def url():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="/usr/include")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/stdio.h"
        server.shutdown()


GIT = "git -c user.name=a -c user.email=a@example.org"
PYTHON = """
import asyncio, json, subprocess
async def main():
    server = await asyncio.start_server(lambda reader, writer: writer.write(b"hi"), "127.0.0.1")
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())
    await reader.read(2)
asyncio.run(main())
subprocess.run("true")
"""
# The tool that each needs, what to prepare, and the command.
PROGRAMS = {
    "curl": ("curl", "", ["curl", "-q", "--noproxy", "*", "-sSfo", "page", "URL"]),
    "git": ("git", "git init -q tree; cp /usr/include/*.h tree; git -C tree add .",
            [*GIT.split(), "-C", "tree", "commit", "-qm", "first"]),
    "ls": ("ls", "", ["ls", "-l", "/usr/include"]),
    "python": ("/usr/bin/python3", "", ["/usr/bin/python3", "-B", "-c", PYTHON]),
    "sqlite3": ("sqlite3", "", ["sqlite3", "base", "create table t(a); insert into t values (1); select * from t"]),
    "ip": ("ip", "", ["ip", "address"]),
    "ss": ("ss", "", ["ss", "-tuxan"]),
    "go": ("go", f"go build -o serves {ROOT}/tests/programs/serves.go", ["./serves"]),
    "java": ("javac", f"javac -d . {ROOT}/tests/programs/Echo.java", ["java", "-Xmx64m", "-cp", ".", "Echo"]),
}


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("name", [pytest.param(name, marks=[] if name == "ls" else pytest.mark.slow)
                                  for name in PROGRAMS])
def test_real_programs_are_decoded_as_by_strace(host, url, name):
    tool, preparation, command = PROGRAMS[name]
    if not shutil.which(tool):
        pytest.skip(f"there is no {tool}; ./dev matrix slow installs it")
    host.sh(preparation, timeout=300)
    score = compare(host, *(url if word == "URL" else word for word in command))
    print(f"\n{name}: {score.calls} calls, {len(score.missed)} missed; {score.values} values, {len(score.differing)} "
          f"differ; members left out: {dict(score.left_out)}")
    assert score.differing == []
    assert score.calls > 100 and len(score.missed) < score.calls / 100, score.missed
