"""The note about a user probe that slows its program by half. The workload is tests/workloads/hot_calls.c."""
import shutil

import pytest

NOTE = "slows the program by half"
# No guests: an emulated machine's clock goes on while it waits for the real CPU, which makes hits seem rarer.
pytestmark = pytest.mark.arch("x86_64")


@pytest.fixture(autouse=True)
def app(tmp_path, workload):
    shutil.copy(workload("hot_calls"), tmp_path / "app")


def notes(stderr):
    return [line for line in stderr.splitlines() if NOTE in line]


def test_the_note_comes_during_the_run_and_names_a_globs_hot_function(host, compiled):
    """The workload goes on until the note is there. Two probes share its place, and the other place is cold."""
    timed = compiled("""
        #include <probelet.h>
        UPROBE_TIME("./app", "spin_*") { hist_by(args->took); }
        UPROBE("./app", spin_once) { count_by(1); }
    """)
    host.sh(f"""
        touch said
        (until grep -q '{NOTE}' said; do sleep 0.2; done; touch stop) &
        probelet run {timed} -- ./app 0 2>said
    """)
    note, = notes((host.folder / "said").read_text())
    assert 'the probe on ./app:"spin_*" is hit so often, most of all in spin_often,' in note


@pytest.mark.parametrize("event, calls, words", [
    ("uprobe:./app:spin_often", 400_000, "./app:spin_often is hit so often that"),
    ("usdt:./app:hot:*", 1_500_000, "./app:hot:* is hit so often, most of all in often,"),
])
def test_an_event_without_a_script_gets_it_though_its_filter_drops_all(host, event, calls, words):
    field = "number" if event.startswith("uprobe") else "arg0"
    result = host.probelet("record", "-e", event, "--filter", f"{field} == -1", "--", "./app", calls)
    note, = notes(result.stderr)
    assert words in note


@pytest.mark.parametrize("calls, work", [(21_000, 60_000), (10_000, 0)], ids=["much work between", "a burst"])
def test_a_probe_that_costs_little_gets_none(host, calls, work):
    output = host.json("run", "-e", 'COUNTS(calls); UPROBE("./app", spin_often) { count_add(calls, 1); }',
                       "--", "./app", calls, work)
    assert output.maps["calls"]["value"] == calls and output.stderr == ""
