"""A chest clinic as a Bayesian network: one patient, an intervention, and a file of patients.

The numbers are the made-up ones of Lauritzen and Spiegelhalter (1988), known as "asia".
"""

import itertools
import tempfile
from pathlib import Path

import duckpot as dp


def chance(child: str, parents: list[str], of_yes: list[float]) -> dp.Pot:
    """P(child | parents), from the chance of "yes" for each setting, from all "yes" to all "no"."""
    cells = {}
    settings = itertools.product(["yes", "no"], repeat=len(parents))
    for setting, p in zip(settings, of_yes, strict=True):
        cells[(*setting, "yes")], cells[(*setting, "no")] = p, 1 - p
    return dp.Pot.from_counter(cells, [*parents, child])


net = dp.BayesNet(
    {
        "asia": chance("asia", [], [0.01]),
        "smoke": chance("smoke", [], [0.5]),
        "tub": chance("tub", ["asia"], [0.05, 0.01]),
        "lung": chance("lung", ["smoke"], [0.1, 0.01]),
        "bronc": chance("bronc", ["smoke"], [0.6, 0.3]),
        "either": chance("either", ["lung", "tub"], [1, 1, 1, 0]),
        "xray": chance("xray", ["either"], [0.98, 0.05]),
        "dysp": chance("dysp", ["bronc", "either"], [0.9, 0.8, 0.7, 0.1]),
    }
)

print("A traveller who is short of breath, before and after a bad X-ray:")
patient = {"asia": "yes", "dysp": "yes"}
before, after = net.marginals(patient), net.marginals(patient | {"xray": "yes"})
for disease in ("tub", "lung", "bronc"):
    yes = {disease: "yes"}
    print(f"  {disease:<6}{before[disease].prob_of(yes):7.1%}{after[disease].prob_of(yes):7.1%}")
print("The likeliest diagnosis:", net.map(["tub", "lung", "bronc"], patient | {"xray": "yes"}))

cured = {"bronc": "no"}
seen = net.query("lung", cured).prob_of({"lung": "yes"})
done = net.query("lung", do=cured).prob_of({"lung": "yes"})
print(f"\nLung cancer: {seen:.1%} of those without bronchitis, {done:.1%} if it were cured in all.")

print("\nP(lung cancer) for each kind of record among 100,000 patients:")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "patients.parquet")
    net.sample(100_000, seed=1)[["smoke", "xray", "dysp"]].to_parquet(path)
    print(net.predict(dp.read(path), "lung")[{"lung": "yes"}])
