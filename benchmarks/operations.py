"""Each public operation once, on a tiny table, a usual one and one ten times as long.

The table has a customer for every five rows, so the larger results grow with it. A time that grows
more than about ten times is a fault to look for.
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import duckpot as dp
from benchmarks.data import generate, level, uniform
from benchmarks.harness import Settings

SMALL = ["shop", "kind", "day", "paid"]
EDGES = [("shop", "kind"), ("kind", "paid"), ("day", "paid")]


def command(*arguments: Any) -> None:
    program = [sys.executable, "-m", "duckpot", *map(str, arguments)]
    subprocess.run(program, check=True, stdout=subprocess.DEVNULL)


def operations(p: dp.Pot, path: Path, out: Path) -> dict[str, Any]:
    big, paid = p[["customer", "kind"]], {"paid": True}
    return {
        "print, all columns": lambda: str(p),
        "n": lambda: big.n,
        "prob, small": lambda: p.prob("paid", ["shop", "kind"]).to_arrow(),
        "prob, large": lambda: p.prob("kind", "customer").to_arrow(),
        "slice and where": lambda: p.where("price > 50")[{"day": 3}]["shop"].to_arrow(),
        "max_to": lambda: big.max_to("kind").to_arrow(),
        "product": lambda: (big * p[["customer", "day"]])[["kind", "day"]].to_arrow(),
        "sum and difference": lambda: (big + big - big)["kind"].to_arrow(),
        "p + 1": lambda: (big + 1).prob("kind").to_arrow(),
        "==": lambda: big == big * 1,
        "recode, 5,000 labels": lambda: (
            p.recode("customer", dict.fromkeys(range(5000), 0))["customer"].n
        ),
        "bin, edges": lambda: p.bin("price", [0, 10, 50, 100])[["price", "paid"]].to_arrow(),
        "bin, quantiles": lambda: p.bin("price", 4)[["price", "paid"]].to_arrow(),
        "rake": lambda: p[SMALL].rake(p["day"], p["kind"] * 1.0).to_arrow(),
        "rake, large": lambda: big.rake(p["customer"], p["kind"]).n,
        "mean and std by group": lambda: (p.mean("price", by="shop"), p.std("price", by="shop")),
        "quantile": lambda: p.quantile("price", 0.9),
        "interval, hdi": lambda: p["price"].interval("price", kind="hdi"),
        "top": lambda: big.top(10).to_arrow(),
        "entropy": lambda: p.entropy("kind", given="customer"),
        "sample": lambda: big.sample(10_000, seed=0).n,
        "to_pandas": big.to_pandas,
        "to_dict": big.to_dict,
        "to_parquet": lambda: big.to_parquet(out / "out.parquet"),
        "to_csv": lambda: big.to_csv(out / "out.csv"),
        "read that CSV": lambda: dp.connect().read(out / "out.csv").n,
        "to_batches": lambda: sum(batch.num_rows for batch in big.to_batches()),
        "plot": lambda: big.plot().figure.clear(),
        "independence_test": lambda: dp.stats.independence_test(p, "kind", "paid", "shop"),
        "associations": lambda: dp.stats.associations(p, [*SMALL, "customer"]),
        "risk": lambda: dp.stats.risk(p, paid, {"kind": "k0"}),
        "rate by shop": lambda: dp.bayes.rate(p, paid, by="shop").interval("rate", by="shop"),
        "fit and marginals": lambda: dp.learn.fit(p[SMALL], EDGES).marginals(paid),
        "predict": lambda: dp.learn.fit(p[SMALL], EDGES).predict(big, "paid").n,
        "hill_climb": lambda: dp.learn.hill_climb(p[SMALL]),
        "duckpot query": lambda: command("query", path, "paid | kind"),
        "duckpot query, large CSV": lambda: command(
            "query", path, "kind | customer", "--format", "csv"
        ),
        "duckpot associations": lambda: command("associations", path, "--vars", ",".join(SMALL)),
    }


def everything(settings: Settings) -> None:
    sizes, times = [100, 100, settings.rows(500_000), settings.rows(5_000_000)], {}
    for rows in sizes:  # the first round only pays for the imports
        columns = {
            "shop": f"'shop ' || {level('shop', 300, 2)}",
            "kind": f"'k' || {level('kind', 5)}",
            "day": level("day", 31),
            "paid": f"{uniform('paid')} < 0.3",
            "price": f"round(100 * {uniform('price')}, 4)",
            "customer": level("customer", rows // 5),
        }
        path = generate(settings, "sales.parquet", rows, columns)
        with dp.connect(cache=False) as engine:
            for name, run in operations(engine.read(path), path, settings.folder).items():
                start = time.perf_counter()
                run()
                times.setdefault(name, []).append((time.perf_counter() - start) * 1e3)
    print("\nEvery operation, in ms, with the count cache off")
    print(f"  {'rows':<28}" + "".join(f"{rows:>12,}" for rows in sizes[1:]))
    for name, (_, *each) in times.items():
        print(f"  {name:<28}" + "".join(f"{ms:>12,.0f}" for ms in each))


WORKLOADS = {"operations": everything}
