"""Executors in processes of their own, which share no memory with the driver."""

import pytest
from local_spark import started

import duckpot as dp

pytestmark = pytest.mark.spark


def test_on_a_local_cluster(parquet, tmp_path):
    for part in range(2):
        parquet({"a": [0, 1, None, part], "b": list("xyyz")}, f"events/{part}.parquet")
    (tmp_path / "costs.csv").write_text("b,pval\nx,1\ny,2\nz,4\n")
    likelihood = dp.Pot({"a": [None, *range(99)], "pval": range(1, 101)})

    def ask(engine):
        events, costs = (engine.read(tmp_path / name) for name in ("events", "costs.csv"))
        return dp.collect([(events * costs * likelihood).prob("a", "b")])[0]

    settings = {"spark.executor.memory": "512m", "spark.task.maxFailures": "1"}
    with started("local-cluster[2,1,512]", settings) as spark, dp.connect(spark) as engine:
        assert ask(engine).allclose(ask(dp))
        assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() > 1
        with pytest.raises(dp.UndefinedError, match="a = missing"):
            (engine.read(tmp_path / "events") / likelihood.drop_missing()).to_dict()
    with pytest.raises(dp.EngineError, match="has stopped"):
        dp.connect(spark)
