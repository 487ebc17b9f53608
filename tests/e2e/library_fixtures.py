"""Fixtures for the tests of the C library and the Python package."""
import json
import os

import pytest

from rig import BUILD, ROOT

QUERY = """
import duckdb, json, probelet, sys
folder, query, *files = sys.argv[1:]
probelet.to_parquet(files, folder)
dataset = duckdb.read_parquet(folder + "/*/*/*.parquet", hive_partitioning=True, union_by_name=True)
result = duckdb.sql(query)
print(json.dumps([dict(zip(result.columns, row)) for row in result.fetchall()]))
"""


@pytest.fixture
def query_parquet(host):
    """query_parquet(recordings, sql) makes the folder "dataset" and asks DuckDB about it."""
    python = os.environ.get("PROBELET_ARROW_PYTHON") or pytest.skip("PROBELET_ARROW_PYTHON is not set")
    return lambda files, sql: json.loads(
        host.run(python, "-c", QUERY, "dataset", sql, *files, env={"PYTHONPATH": ROOT / "python"}).stdout)


@pytest.fixture
def print_events(host):
    """The C example, built as plain C99."""
    host.run("gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", ROOT / "examples/library/print_events.c", "-o",
             "print_events", f"-I{ROOT}/include", f"-L{BUILD}/src/api", f"-Wl,-rpath,{BUILD}/src/api", "-lprobelet")
    return host.folder / "print_events"
