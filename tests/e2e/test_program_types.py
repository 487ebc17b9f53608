"""args->NAME in a user probe, with the traced program's own types. test_arguments.py has the languages."""
import shutil

import pytest

from test_probe_events import probed_line

TIMED = """
    UPROBE_TIME("SERVER", handle)
    {
        struct request *req = args->req;

        if (req && req->method != POST)
            count_by(req->path);
        if (req)
            show(req->id, req->path, req->peer->name, req->peer->port, (int)req->level, (int)req->is_urgent,
                 req->method, args->size, args->result);
    }
"""
SHOWN = [dict(zip(["id", "path", "name", "port", "level", "is_urgent", "method", "size", "result"], values))
         for values in [(1, "/index", "gateway", 8080, -200, 0, "GET", 10, -20),
                        (2, "/far", "admin", 22, 0, 1, "POST", 20, -40),
                        (3, "/index", "gateway", 8080, 0, 0, "GET", 30, -60)]]


@pytest.fixture
def install(workload, tmp_path):
    """Makes ./server one of the builds."""
    def copy(build):
        (tmp_path / "server").unlink(missing_ok=True)
        shutil.copy(workload(build), tmp_path / "server")
    return copy


@pytest.mark.parametrize("build", ["requests", "requests_O0"])
def test_members_are_followed_and_a_wild_pointer_is_counted(machine, compiled, workload, build):
    server = workload(build)
    output = machine.json("run", compiled(TIMED.replace("SERVER", str(server))), "--", server)
    assert output.fields() == SHOWN
    assert output.maps["count_by_path"]["entries"] == [{"key": "/index", "value": 2}]
    assert output.summary["lost"] == 1
    assert "missed 1 hit, because an argument could not be read" in output.stderr


def test_an_object_finds_the_members_in_another_build(host, script, install):
    install("requests")
    host.probelet("build", script(TIMED.replace("SERVER", "./server")))
    install("requests_moved")
    assert host.json("run", "test.o", "--", "./server").fields() == SHOWN
    for build, words in [("requests_renamed", "the member 'port' of peer is gone"),
                         ("requests_retyped", "the member 'port' of peer has another type"),
                         ("requests_bare", "there is no debug information")]:
        install(build)
        refused = host.probelet("run", "test.o", "--", "./server", check=False)
        assert refused.status == 1 and words in refused.stderr and refused.stdout == ""


@pytest.mark.parametrize("body", ["show(*args->req->peer);", "struct peer copy = *args->req->peer; show(copy.port);",
                                  "__auto_type copy = *args->req->peer; show(copy.port);"])
def test_a_copy_of_a_whole_struct_needs_the_same_layout(host, script, install, body):
    install("requests")
    host.probelet("build", script(f'UPROBE("./server", handle) {{ if (args->size == 20) {{ {body} }} }}'))
    fields, = host.json("run", "test.o", "--", "./server").fields()
    assert fields.get("peer", fields)["port"] == 22
    install("requests_moved")
    refused = host.probelet("run", "test.o", "--", "./server", check=False)
    assert "has moved, and the script copies that whole struct" in refused.stderr


def test_the_cache_follows_the_program(host, install):
    for build in "requests", "requests_retyped":
        install(build)
        probe = 'UPROBE("./server", handle) { if (args->size == 10) show(args->req->peer->port); }'
        assert host.json("run", "-e", probe, "--", "./server").fields() == [{"port": 8080}]


@pytest.mark.parametrize("probe, shown", [
    (f'UPROBE("./server", "requests.c:{probed_line()}") {{ show(args->doubled); }}', [20, 40, 60, 80, 100]),
    ('URETPROBE("./server", handle) { show(args->result); }', [-20, -40, -60, -80, -100]),
    ('UPROBE("./server", handle, void *first) { show(args->size + args->arg1 + (first == args->req)); }',
     [21, 41, 61, 81, 101]),
    ('UPROBE("./server", handle) '
     '{ if (args->size < 40 && glob_match(args->req->path, "/i*")) show(args->req->path[1]); }',
     [ord("i")] * 2),
    ('UPROBE("./server", handle) { if (args->size == 20) show((const char *)args->req->next); }',
     ["(null)"]),
    ("""static __noinline void note(void) { count_by(); }
        UPROBE("./server", handle) { note(); if (args->size == 10) show(args->req->next->next->id); }""", [1])],
    ids=["line", "return", "positions", "glob", "null text", "after a call"])
def test_each_kind_of_place(host, install, probe, shown):
    install("requests")
    assert [value for fields in host.json("run", "-e", probe, "--", "./server").fields()
            for value in fields.values()] == shown


@pytest.mark.parametrize("build, body, words", [
    ("requests", "args->request", "args has no 'request' at ./server:handle; the variables there are req and size"),
    ("requests", "args->req->pth", "no member named 'pth' in the program's struct request; did you mean 'path'?"),
    ("requests", "args->req->level", "cast a bit-field"),
    ("requests_bare", "args->req", "build it with -g")])
def test_mistakes_are_named(host, install, build, body, words):
    install(build)
    probe = f'UPROBE("./server", handle) {{ show({body}); }}'
    refused = host.probelet("run", "-e", probe, "--", "./server", check=False)
    assert refused.status == 1 and words in refused.stderr


def test_a_system_calls_pointer_is_followed_too(machine, compiled):
    first = compiled("SYSCALL_EXIT(chdir) { show(args->filename[1], *args->filename); }")
    assert machine.json("run", first, "--", "sh", "-c", "cd /tmp").fields() == [
        {"filename": ord("t"), "filename_2": ord("/")}]
