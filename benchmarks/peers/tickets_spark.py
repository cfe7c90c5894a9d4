"""Tickets to Parquet as a plain PySpark job: tickets_spark IN.csv OUT_DIR. It keeps no record of what it changed."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks.peers.clean_tickets import SPELLINGS

SCHEMA = """ticket_id STRING, created_at TIMESTAMP_NTZ, resolved_at TIMESTAMP_NTZ, agent STRING, priority STRING,
    num_interactions BIGINT, issue_category STRING, channel STRING, status STRING, agent_feedback STRING"""
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def clean(source: str, target: str) -> None:
    spark = SparkSession.builder.master("local[*]").config(map=SETTINGS).getOrCreate()
    spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
    count = F.col("num_interactions")
    (
        spark.read.options(header=True, escape='"', timestampNTZFormat="yyyy-MM-dd HH:mm")
        .csv(source, SCHEMA)
        .drop("agent_feedback")
        .replace(SPELLINGS, subset="priority")
        .withColumn("num_interactions", F.when(count >= 0, count))
        .distinct()
        .write.parquet(target, mode="overwrite")
    )
    # The JVM is waited for, so that its time and memory are counted with ours.
    jvm = spark.sparkContext._gateway.proc
    spark.stop()
    jvm.stdin.close()
    jvm.wait()


if __name__ == "__main__":
    clean(*sys.argv[1:])
