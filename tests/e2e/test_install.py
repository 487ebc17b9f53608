"""What ./dev install and ./dev package deliver, built from a clone and used away from it."""
import re
import shutil

import pytest

from rig import NATIVE, ROOT

BUILD_SECONDS = 1200
READ_IN_PYTHON = "import probelet; print([event.count for event in probelet.open('perf.data')])"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def delivered(machines, tmp_path_factory):
    """A folder with prefix/, the package, and what it unpacks to in root/. The clone is gone by then."""
    folder = tmp_path_factory.mktemp("delivered")
    machines("host", folder).sh(f"""
        git init --quiet --bare origin
        tree=(--git-dir origin --work-tree '{ROOT}')
        git "${{tree[@]}}" add --all
        git "${{tree[@]}}" -c user.name=test -c user.email= commit --quiet --message 'The working tree'
        git clone --quiet "file://$PWD/origin" clone
        clone/dev install --prefix 'the prefix' >/dev/null
        clone/dev package >/dev/null
        mv clone/build/probelet_*.deb probelet.deb
        dpkg --extract probelet.deb root
    """, timeout=BUILD_SECONDS, env={"CFLAGS": "-O0"})
    shutil.rmtree(folder / "clone")
    return folder


@pytest.fixture(params=["the prefix", "root/usr"])
def prefix(request, delivered):
    return delivered / request.param


@pytest.fixture
def env(prefix):
    return {"PATH": f"{prefix}/bin:{NATIVE.path}", "PYTHONPATH": prefix / "lib/python3/dist-packages"}


def test_the_main_job_runs(host, prefix, env):
    live, recorded, by_perf, by_python = host.sh(f"""
        job=(--param min_count=4096 -- dd if=/dev/zero of=/dev/null bs=5000 count=1 status=none)
        [ "$(command -v probelet)" = '{prefix}/bin/probelet' ]
        probelet run '{prefix}/share/doc/probelet/examples/writes.c' "${{job[@]}}" | grep big_write
        probelet record -e writes "${{job[@]}}"
        probelet script | grep big_write
        perf script -i perf.data
        python3 -c "{READ_IN_PYTHON}"
    """, env=env).lines
    for line in live, recorded, by_perf:
        assert re.search(r"writes:big_write:? fd=1 count=5000$", line)
    assert by_python == "[5000]"


def test_a_program_builds_against_the_library(host, prefix):
    description, = prefix.rglob("probelet.pc")
    host.sh("ln -s \"$PREFIX\" prefix", env={"PREFIX": prefix})
    assert host.sh(f"""
        cc '{prefix}'/share/doc/probelet/examples/library/print_events.c -o program \\
            $(pkg-config --define-variable=prefix="$PWD/prefix" --cflags --libs probelet)
        LD_LIBRARY_PATH='{description.parents[1]}' ldd program | grep -c 'libprobelet.* => {prefix}'
    """, env={"PKG_CONFIG_PATH": description.parent}).lines == ["1"]


def test_every_command_has_a_manual_page_with_all_its_options(host, prefix):
    def page(name):
        return host.run("man", "-M", prefix / "share/man", name, env={"MANWIDTH": 1000}).stdout

    overview = page("probelet")
    commands = re.findall(r"^  (\w+) ", host.probelet("--help").stdout, re.MULTILINE)
    assert {"run", "record", "new"} <= set(commands)
    for command in commands:
        assert re.search(rf"^ +{command}$", overview, re.MULTILINE)
        assert host.probelet("help", command).stdout == host.probelet(command, "--help").stdout
        options = re.findall(r"^  (?:(-\w, )|    )(--[\w-]+)", host.probelet(command, "--help").stdout, re.MULTILINE)
        text = page(f"probelet-{command}")
        for short, long in options:
            assert re.search(rf"^ +{short}{long}( ?[A-Z\[]\S*)?$", text, re.MULTILINE), f"{command} {long}"


@pytest.mark.parametrize("line, offered", [
    ("re", ["record", "repair", "report"]),
    ("run op", ["opens"]),
    ("run my", ["my script.c"]),
    ("new o", ["off_cpu", "on_cpu", "oom_kills", "opens"]),
    ("record -e sysc", ["syscall_time"]),
    ("run opens --form", ["--format"]),
    ("script --format j", ["json"]),
    ("convert --to-p", ["--to-perfetto", "--to-pftrace", "--to-pprof"]),
    ("data convert --to-c", ["--to-ctf"]),
    ("trace record --fl", ["--flight"]),
    ("trace --ca", ["--calls"]),
    ("run opens -- sha256s", ["sha256sum"]),
])
def test_bash_completes(host, script, line, offered):
    script("", "my script")
    assert host.sh(f"""
        set +e
        source {ROOT}/packaging/completion.bash
        COMP_WORDS=(probelet {line}) && COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _probelet probelet "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        printf '%s\\n' "${{COMPREPLY[@]}}" | sort -u
    """).lines == offered


def test_the_completion_is_installed(prefix):
    installed = prefix / "share/bash-completion/completions/probelet"
    assert installed.read_text() == (ROOT / "packaging/completion.bash").read_text()


def test_the_package_depends_on_what_it_uses(host, delivered):
    field = host.run("dpkg", "--field", delivered / "probelet.deb", "Depends").stdout
    depends = {relation.split()[0] for relation in field.split(",")}
    needed = re.findall(r"NEEDED.*\[(.*)\]", host.run("readelf", "-d", delivered / "root/usr/bin/probelet").stdout)
    owners = {line.split(":")[0] for line in host.sh(
        'for name in $NAMES; do dpkg -S "*/$(dpkg-architecture -q DEB_HOST_MULTIARCH)/$name"; done',
        env={"NAMES": " ".join(needed)}).lines}
    assert "libbpf1" in owners
    assert depends == owners | {"clang"}
