"""Batch scoring, single queries and loading, on the networks of the bnlearn repository.

They need `--networks`, a folder of BIF files that may be compressed.
"""

import gzip
import logging
import math
import random
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import duckpot as dp
from benchmarks.harness import Settings, race, same_cells, verdict

SINGLE_PRECISION = partial(same_cells, tolerance=2e-3)  # how pyAgrum reads a BIF
MOST_SCORED = 2000  # distinct records that pgmpy scores; its time is scaled to all of them


def network_files(settings: Settings) -> dict[str, Path]:
    """The networks by name, as plain files that every contender reads."""
    if settings.networks is None:
        print("\nSkipped: this workload needs --networks.")
        return {}
    files = {}
    for path in sorted(settings.networks.glob("*.bif*")):
        name = path.name.partition(".")[0]
        files[name] = settings.folder / f"{name}.bif"
        data = path.read_bytes()
        files[name].write_bytes(gzip.decompress(data) if path.suffix == ".gz" else data)
    return files


def in_pgmpy(path: Path) -> Any:
    from pgmpy.readwrite import BIFReader

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    return BIFReader(str(path)).get_model()


def in_pyagrum(path: Path) -> Any:
    """The network, or None for one whose labels pyAgrum cannot read."""
    import pyagrum

    try:
        return pyagrum.loadBN(str(path))
    except pyagrum.GumException:
        return None


def ask_pgmpy(engine: Any, target: str, evidence: dict) -> dict:
    found = engine.query([target], evidence, show_progress=False)
    return {(level,): p for level, p in zip(found.state_names[target], found.values, strict=True)}


def ask_pyagrum(engine: Any, target: str, evidence: dict) -> dict:
    engine.setEvidence(evidence)
    found = engine.posterior(target)
    labels = found.variable(0).labels()
    return {(level,): p for level, p in zip(labels, found.tolist(), strict=True)}


def pgmpy_engine(net: Any) -> Any:
    from pgmpy.inference import VariableElimination

    return VariableElimination(net)


def pyagrum_engine(net: Any, target: str) -> Any:
    import pyagrum

    engine = pyagrum.LazyPropagation(net)
    engine.addTarget(target)
    return engine


def question(net: dp.BayesNet, seed: int) -> tuple[str, dict]:
    """An inner variable, and 8 leaves with the levels of one draw."""
    rng, parents = random.Random(seed), {parent for parent, _ in net.edges}
    leaves = sorted(set(net.vars) - parents)
    observed = rng.sample(leaves, min(8, len(leaves)))
    (levels,) = net.sample(1, seed=seed)[observed].to_dict()
    return rng.choice(sorted(parents)), dict(zip(observed, levels, strict=True))


def one_query(name: str, path: Path) -> dict[str, float]:
    net, pgmpy, agrum = dp.read_bif(path), in_pgmpy(path), in_pyagrum(path)
    target, evidence = question(net, 0)
    peers = {"pgmpy": lambda: ask_pgmpy(pgmpy_engine(pgmpy), target, evidence)}
    if agrum:
        peers["pyAgrum"] = lambda: ask_pyagrum(pyagrum_engine(agrum, target), target, evidence)
    times = race(
        f"12. {name}: P({target} | {len(evidence)} leaves)",
        lambda: net.query(target, evidence).to_dict(),
        peers,
        same=SINGLE_PRECISION,
        budget=4,
    )
    relevant = {target, *evidence}
    while more := {parent for parent, child in net.edges if child in relevant} - relevant:
        relevant |= more
    each = times["duckpot"] * 1e3 / len(relevant)
    met = each <= 1.5 or times["duckpot"] <= max(times[peer] for peer in peers)
    print(f"  {each:.2f} ms for each of {len(relevant)} relevant tables" + verdict(met, "1.5 ms"))
    return times


def queries(settings: Settings) -> None:
    results = [one_query(name, path) for name, path in network_files(settings).items()]
    for peer in ("pgmpy", "pyAgrum") if results else ():
        both = [times for times in results if peer in times]
        totals = sum(map(Counter, both), Counter())
        ratio = totals[peer] / totals["duckpot"]
        print(
            f"\n12. {len(both)} networks: {totals['duckpot'] * 1e3:,.0f} ms, and {peer} "
            f"{totals[peer] * 1e3:,.0f} ms: {ratio:.2f}x" + verdict(ratio >= 2, "2x")
        )


def scoring(settings: Settings) -> None:
    if not (path := network_files(settings).get("alarm")):
        return
    net, target = dp.read_bif(path), "HYPOVOLEMIA"
    observed = sorted(set(net.vars) - {parent for parent, _ in net.edges})
    rows = settings.rows(1_000_000)
    data = settings.folder / f"alarm-leaves-{rows}.parquet"
    counts = net.sample(rows, seed=0)[observed].to_pandas()
    records = counts.loc[counts.index.repeat(counts["pval"]), observed].astype(str)
    records.sample(frac=1, random_state=0).to_parquet(data, index=False)

    def ours() -> Any:
        with dp.connect() as engine:
            return net.predict(engine.read(data), target).to_arrow()

    def theirs(ask: Any, engine: Any) -> dict:
        distinct = pd.read_parquet(data).drop_duplicates()
        return {
            (*record.values(), *level): p
            for record in distinct.head(MOST_SCORED if ask is ask_pgmpy else None).to_dict(
                "records"
            )
            for level, p in ask(engine, target, record).items()
        }

    def same(table: Any, cells: dict) -> bool:
        found = {tuple(row.values())[:-1]: row["pval"] for row in table.to_pylist()}
        return all(math.isclose(found[cell], p, abs_tol=1e-5) for cell, p in cells.items())

    pgmpy, agrum = in_pgmpy(path), in_pyagrum(path)
    few = f"pgmpy, {MOST_SCORED:,} records"
    times = race(
        f"11. a posterior for each of {rows:,} rows ({len(counts):,} distinct), from Parquet",
        ours,
        {
            "pyAgrum": lambda: theirs(ask_pyagrum, pyagrum_engine(agrum, target)),
            few: lambda: theirs(ask_pgmpy, pgmpy_engine(pgmpy)),
        },
        targets={"pyAgrum": 50},
        same=same,
        budget=4,
    )
    ratio = times[few] * max(1, len(counts) / MOST_SCORED) / times["duckpot"]
    print(f"  pgmpy, scaled to all the records: {ratio:.0f}x" + verdict(ratio >= 50, "50x"))


def loading(settings: Settings) -> None:
    def same(ours: dp.BayesNet, theirs: Any) -> bool:
        tables = theirs.get_cpds()
        return set(ours.edges) == set(theirs.edges()) and all(
            same_cells(
                list(ours.cpt(table.variable)[table.variables].values),
                list(table.values.ravel()),
                tolerance=1e-3,  # rows that are off by rounding are rescaled
            )
            for table in tables[:: 1 + len(tables) // 20]
        )

    for name, path in network_files(settings).items():
        ours, peers = partial(dp.read_bif, path), {"pgmpy": partial(in_pgmpy, path)}
        race(f"loading {name}", ours, peers, targets={"pgmpy": 5}, same=same, budget=2)


def agreement(settings: Settings) -> None:
    """The routines other than `query`, against pgmpy's answers to single queries. Not timed."""
    for name, path in network_files(settings).items():
        net, peer = dp.read_bif(path), pgmpy_engine(in_pgmpy(path))
        target, evidence = question(net, 0)
        known, chance = {}, 0.0
        for leaf, level in evidence.items():
            chance += math.log(ask_pgmpy(peer, leaf, known)[level,])
            known[leaf] = level
        expected = ask_pgmpy(peer, target, evidence)
        scored = net.predict({leaf: [level] for leaf, level in evidence.items()}, target)
        pairs = {
            "marginals": (net.marginals(evidence)[target].to_dict(), expected),
            "predict": (scored[target].to_dict(), expected),
            "map": (expected[net.map(target, evidence)[target],], max(expected.values())),
            "log_evidence": (net.log_evidence(evidence), chance),
        }
        for routine, (ours, theirs) in pairs.items():
            if not same_cells(ours, theirs, 1e-5):
                raise SystemExit(f"{name}: {routine} differs from pgmpy")
        print(f"{name}: {', '.join(pairs)} agree with pgmpy", flush=True)


WORKLOADS = {"11": scoring, "12": queries, "networks": loading, "agreement": agreement}
