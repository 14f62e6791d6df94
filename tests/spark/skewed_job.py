"""skewed_job.py FOLDER TIMES: a shuffle on four executors, one of which gets TIMES the rows of any other.

Spark's own account of each task is left in FOLDER/events."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession, functions

EXECUTORS = 4
ROWS = 1_300_000


def main(folder, times):
    Path(folder, "events").mkdir()
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": f"{folder}/scratch",
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
        "spark.sql.adaptive.enabled": "false",
        "spark.shuffle.reduceLocality.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "10min",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": f"{folder}/events",
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    master = f"local-cluster[{EXECUTORS},1,1024]"
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    share = functions.col("id") % (int(times) + EXECUTORS - 1)
    rows = spark.range(ROWS, numPartitions=EXECUTORS).select(
        functions.least(share, functions.lit(EXECUTORS - 1)).cast("int").alias("part"),
        functions.sha2(functions.col("id").cast("string"), 512).alias("text"))
    rows.repartitionById(EXECUTORS, "part").write.format("noop").mode("overwrite").save()
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
