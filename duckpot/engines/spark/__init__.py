"""Running plans on Spark. Only this package imports pyspark, and only `connect` imports it."""

from duckpot.engines.spark.database import SparkDatabase

__all__ = ["SparkDatabase"]
