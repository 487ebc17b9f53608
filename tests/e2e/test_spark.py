"""A Parquet dataset of several hosts, in Spark and in DuckDB. ./dev matrix spark runs this."""
import json
import os
import re

import pytest

import probelet
from rig import ROOT

pytestmark = pytest.mark.slow

# How many blocks of what size each recording writes. One host has two recordings.
WRITES = [("web-1.example.org", 3, 4096), ("web-1.example.org", 2, 100), ("db_2", 5, 512), ("007", 7, 1)]
EXTREMES = """
    #include <probelet.h>
    enum colour { RED, GREEN = 7 };
    EVENT(extreme) { u64 largest; s64 smallest; u32 wide; int count; bool flag; enum colour colour; u8 bytes[3];
                     char name[8]; };
    SYSCALL_ENTER(getpgid, int number)
    {
        emit(extreme, .largest = -1, .smallest = 1ULL << 63, .wide = -1, .count = -number, .flag = true,
             .colour = GREEN, .bytes = { 1, 2, 255 }, .name = "caf\\xc3\\xa9");
    }
"""
EXTREME_COLUMNS = "host, time, largest, smallest, wide, count, flag, colour, bytes, name"
# Runs the manual's code for each engine, and then asks for the other event.
ASK = f"""
import duckdb, json, probelet, sys
from pyspark.sql import SparkSession

spark_code, duckdb_query, *files = sys.argv[1:]
probelet.to_parquet(files, "dataset")
spark = (SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
         .config("spark.driver.host", "127.0.0.1").config("spark.sql.shuffle.partitions", "1").getOrCreate())
exec(spark_code)
others = spark.read.parquet("dataset/event=test%3Aextreme")
duckdb.sql("SET TimeZone = 'UTC'")
minutes = duckdb.sql(duckdb_query)
print(json.dumps({{
    "spark": [totals.selectExpr("host", "unix_seconds(minute)", "bytes").collect(),
              others.selectExpr(*"{EXTREME_COLUMNS}".split(", "), "unix_micros(wall_time)").collect()],
    "duckdb": [duckdb.sql("SELECT host, epoch(minute)::BIGINT, bytes FROM minutes").fetchall(),
               duckdb.sql("SELECT {EXTREME_COLUMNS}, epoch_us(wall_time) FROM "
                          "read_parquet('dataset/event=test%3Aextreme/*/*.parquet', hive_partitioning = true)"
                          ).fetchall()],
}}, default=int))
"""


def example(engine):
    """The block of the manual that starts with a comment of this name."""
    return re.search(rf"```\w+\n((?:--|#) {engine}\n.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]


def test_both_engines_give_each_hosts_exact_values(host, compiled):
    python = os.environ.get("PROBELET_SPARK_PYTHON") or pytest.skip("./dev matrix spark runs this")
    extremes = compiled(EXTREMES)
    minutes, rows, files = {}, [], []
    for index, (name, blocks, size) in enumerate(WRITES):
        files.append(f"{index}.data")
        host.run("unshare", "-u", "sh", "-ec", f"""
            echo {name} > /proc/sys/kernel/hostname
            probelet record -o {index}.data -e writes -e {extremes} -- sh -c \
                'dd if=/dev/zero of=/dev/null bs={size} count={blocks} status=none; exec exported named 2'""")
        offset = probelet.open(host.folder / files[-1]).wall_clock_offset
        events = host.json("script", "-i", files[-1]).events
        writes = [event["time"] for event in events if event["event"] == "writes:big_write"]
        calls = [event["time"] for event in events if event["event"] == "test:extreme"]
        assert (len(writes), len(calls)) == (blocks, 2)
        for time in writes:
            key = name, (time + offset) // (60 * 10**9) * 60
            minutes[key] = minutes.get(key, 0) + size
        rows += [[name, time, 2**64 - 1, -2**63, 2**32 - 1, -number, True, "GREEN", [1, 2, 255], "café",
                  (time + offset) // 1000] for number, time in enumerate(calls, 1)]
    environment = {"PYTHONPATH": ROOT / "python", "JAVA_HOME": os.path.dirname(python) + "/../lib/jvm",
                   "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": host.folder, "PYSPARK_PYTHON": python}
    answer = host.run(python, "-c", ASK, example("Spark"), example("DuckDB"), *files, env=environment, timeout=300)
    expected = [sorted([*key, total] for key, total in minutes.items()), sorted(rows)]
    assert {engine: list(map(sorted, tables)) for engine, tables in json.loads(answer.lines[-1]).items()} == {
        "spark": expected, "duckdb": expected}
