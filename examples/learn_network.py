"""Learn a network back from its own draws, ask it questions, and update it with a new batch."""

import tempfile
from pathlib import Path

import duckpot as dp


def chance(name: str, of: dict[tuple[bool, ...], float], given: tuple[str, ...] = ()) -> dp.Pot:
    """The table of a variable that is true with these probabilities."""
    cells = {
        (*key, level): p if level else 1 - p for key, p in of.items() for level in (True, False)
    }
    return dp.Pot.from_counter(cells, [*given, name])


yes, no = True, False
shop = dp.BayesNet(
    {
        "advert": chance("advert", {(): 0.3}),
        "returning": chance("returning", {(): 0.4}),
        "mobile": chance("mobile", {(): 0.6}),
        "basket": chance(
            "basket",
            {(no, no): 0.1, (no, yes): 0.4, (yes, no): 0.3, (yes, yes): 0.5},
            given=("advert", "returning"),
        ),
        "bought": chance(
            "bought",
            {(no, no): 0.02, (no, yes): 0.01, (yes, no): 0.7, (yes, yes): 0.5},
            given=("basket", "mobile"),
        ),
    }
)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "visits.parquet")
    shop.sample(200_000, seed=1).to_parquet(path)
    visits = dp.read(path)

    net = dp.learn.hill_climb(visits)
    print("Learned edges:", ", ".join(f"{parent} -> {child}" for parent, child in net.edges))
    print("The same as the true ones:", set(net.edges) == set(shop.edges))
    for name, edges in [
        ("no edges", []),
        ("the best tree", dp.learn.chow_liu(visits).edges),
        ("hill climbing", net.edges),
    ]:
        print(f"BIC of {name}: {dp.learn.score(visits, edges):,.0f}")

updated = net.update(shop.sample(800_000, seed=2))
print("P(bought | advert, mobile)")
for name, model in [("200,000 visits", net), ("1,000,000 visits", updated), ("the truth", shop)]:
    answer = model.query("bought", {"advert": True, "mobile": True})
    print(f"  {name}: {answer.prob_of({'bought': True}):.4f}")
