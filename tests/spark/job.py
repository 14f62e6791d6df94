"""job.py FOLDER WEBHDFS_URL: Parquet on two schemes, a shuffle and a Python UDF.

Leaves in FOLDER/inside.json what the JVM itself knew at the end."""

import json
import sys
from collections import Counter
from pathlib import Path

from pyspark.sql import SparkSession, functions

ROWS, GROUPS = 400_000, 1000
GETTERS = {
    "BYTES_READ": "getBytesRead",
    "BYTES_WRITTEN": "getBytesWritten",
    "READ_OPS": "getReadOps",
    "LARGE_READ_OPS": "getLargeReadOps",
    "WRITE_OPS": "getWriteOps",
}


def work(spark, local, remote):
    rows = spark.range(ROWS, numPartitions=4).withColumn("text", functions.sha1(functions.expr("string(id)")))
    rows.write.parquet(local)
    group_of = functions.udf(lambda text: sum(map(ord, text * 8)) // 8 % GROUPS, "long")
    spark.read.parquet(local).groupBy(group_of("text").alias("group")).count().write.parquet(remote)
    assert spark.read.parquet(remote).agg(functions.sum("count")).first()[0] == ROWS


def hadoop_counters(jvm):
    counters = Counter()
    for statistics in jvm.org.apache.hadoop.fs.FileSystem.getAllStatistics():
        for name, getter in GETTERS.items():
            counters[f"{statistics.getScheme().upper()}_{name}"] += getattr(statistics, getter)()
    return counters


def probe_thread_ns(jvm):
    for task in Path(f"/proc/{jvm.java.lang.ProcessHandle.current().pid()}/task").iterdir():
        try:
            if (task / "comm").read_text() == "proctally probe\n":
                return int((task / "schedstat").read_text().split()[0])
        except (FileNotFoundError, ProcessLookupError):
            continue
    return None


def main(folder, webhdfs):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": f"{folder}/scratch",
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
        "spark.sql.shuffle.partitions": "4",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    jvm = spark._jvm
    work(spark, f"file://{folder}/rows", f"{webhdfs}/groups")
    spark.stop()
    classes = jvm.java.lang.management.ManagementFactory.getClassLoadingMXBean()
    loaded = classes.getTotalLoadedClassCount()
    inside = {"hadoop": hadoop_counters(jvm), "probe_thread_ns": probe_thread_ns(jvm), "classes": loaded}
    Path(folder, "inside.json").write_text(json.dumps(inside))


if __name__ == "__main__":
    main(*sys.argv[1:])
