"""Fitting and structure search, on records drawn from the networks of the bnlearn repository.

They need `--networks`, a folder of BIF files that may be compressed.
"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import duckpot as dp
from benchmarks.harness import Settings, race, same_cells, verdict
from benchmarks.models import network_files

BATCH = 1_000_000  # records


def records(settings: Settings, name: str, usual: int) -> tuple[Path, list] | None:
    """A Parquet file of shuffled draws from a network, made once, and the network's edges."""
    files = network_files(settings)
    if name not in files:
        if files:
            print(f"\nSkipped: {settings.networks} has no {name}.bif.")
        return None
    net, rows = dp.read_bif(files[name]), settings.rows(usual)
    path = settings.folder / f"{rows}-draws-{name}.parquet"
    if not path.exists():
        partial = path.with_suffix(".partial")
        schema = pa.schema(dict.fromkeys(net.vars, pa.string()))
        with pq.ParquetWriter(partial, schema) as writer:
            for start in range(0, rows, BATCH):
                counts = net.sample(min(BATCH, rows - start), seed=start).to_arrow()
                chosen = np.repeat(np.arange(len(counts)), counts["pval"].to_numpy())
                np.random.default_rng(start).shuffle(chosen)
                writer.write_table(counts.select(net.vars).take(chosen).cast(schema), 122_880)
        partial.rename(path)
    return path, net.edges


def as_csv(path: Path) -> Path:
    """The same records as CSV, the only kind of file that pyAgrum reads."""
    if not (csv := path.with_suffix(".csv")).exists():
        pyarrow.csv.write_csv(pq.read_table(path), path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(csv)
    return csv


def cold(path: Path, learn: Callable[[dp.Pot], Any], **options: Any) -> Callable[[], Any]:
    def run() -> Any:
        with dp.connect(**options) as engine:
            return learn(engine.read(path))

    return run


def same_tables(net: dp.BayesNet, table_of: Callable[[str], tuple[list, list, Any]]) -> bool:
    """Whether a peer's tables, each as names, labels and an array, equal the network's."""
    for child in net.vars:
        names, labels, array = table_of(child)
        theirs = {
            tuple(own[i] for own, i in zip(labels, cell, strict=True)): p
            for cell, p in np.ndenumerate(array)
        }
        if not same_cells(net.cpt(child)[names].to_dict(), theirs):
            return False
    return True


def fitting(settings: Settings) -> None:
    if not (found := records(settings, "alarm", 1_000_000)):
        return
    import pyagrum
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    path, edges = found
    csv = as_csv(path)

    def with_pgmpy() -> Callable:
        net = DiscreteBayesianNetwork(edges)
        net.fit(pd.read_parquet(path), estimator=DiscreteBayesianEstimator(prior_type="K2"))

        def table_of(child: str) -> tuple[list, list, Any]:
            table = net.get_cpds(child)
            return table.variables, [table.state_names[n] for n in table.variables], table.values

        return table_of

    def with_pyagrum() -> Callable:
        learner, dag = pyagrum.BNLearner(str(csv)), pyagrum.DAG()
        learner.useSmoothingPrior(1)
        dag.addNodes(learner.nbCols())
        for parent, child in edges:
            dag.addArc(learner.idFromName(parent), learner.idFromName(child))
        net = learner.learnParameters(dag)

        def table_of(child: str) -> tuple[list, list, Any]:
            names = list(net.cpt(child).names)[::-1]
            return names, [net.variable(n).labels() for n in names], net.cpt(child).toarray()

        return table_of

    race(
        f"9. Fit alarm's tables from {path.name}",
        cold(path, lambda counts: dp.learn.fit(counts, edges)),
        {"pgmpy": with_pgmpy, "pyAgrum, from CSV": with_pyagrum},
        targets={"best": 6},
        same=same_tables,
    )


def search(title: str, path: Path, truth: list, peers: dict, targets: dict, **options: Any) -> None:
    """Time hill climbing, and compare the BIC of everyone's edges."""
    found: dict[str, list] = {}

    def keeping(name: str, run: Callable[[], list]) -> Callable[[], None]:
        return lambda: found.update({name: run()})

    ours = cold(path, lambda counts: dp.learn.hill_climb(counts).edges, **options)
    race(
        f"{title}, from {path.name}",
        keeping("duckpot", ours),
        {name: keeping(name, run) for name, run in peers.items()},
        targets=targets,
        same=lambda *_: True,  # searches end in different graphs, so their scores are compared
    )
    scores = {}
    for name, edges in (found | {"the true edges": truth}).items():
        scores[name] = cold(path, lambda counts, edges=edges: dp.learn.score(counts, edges))()
        line = f"  {name:<24}{len(edges):>5} edges, BIC {scores[name]:>16,.1f}"
        as_good = scores["duckpot"] >= scores[name] - 1e-3
        print(line + (verdict(as_good, "a score as good") if name in peers else ""))


def pyagrum_search(csv: Path) -> list:
    import pyagrum

    learner = pyagrum.BNLearner(str(csv))
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    return [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]


def climbing(settings: Settings) -> None:
    if found := records(settings, "alarm", 1_000_000):
        csv = as_csv(found[0])
        peers = {"pyAgrum, from CSV": lambda: pyagrum_search(csv)}
        search("10. Hill climbing with BIC", *found, peers, {"best": 15})


def climbing_other_shapes(settings: Settings) -> None:
    if not (found := records(settings, "asia", 30_000)):
        return
    from pgmpy.causal_discovery import HillClimbSearch

    def with_pgmpy(path: Path = found[0]) -> list:
        climber = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
        return list(climber.fit(pd.read_parquet(path)).causal_graph_.edges())

    search("Hill climbing on a small table", *found, {"pgmpy": with_pgmpy}, {"best": 1})
    if found := records(settings, "hepar2", 100_000):
        csv = as_csv(found[0])
        peers = {"pyAgrum, from CSV": lambda: pyagrum_search(csv)}
        search("Hill climbing on 70 variables", *found, peers, {})
    if found := records(settings, "alarm", 10_000_000):
        search("Hill climbing under a memory limit of 1 GB", *found, {}, {}, memory_limit="1GB")


WORKLOADS = {"9": fitting, "10": climbing, "learning-shapes": climbing_other_shapes}
