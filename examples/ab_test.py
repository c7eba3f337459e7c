"""An A/B test with a million visitors on each side. It writes posterior.png.

Needs duckpot[plot].
"""

import duckpot as dp

# With one row for each visit, this would be dp.read("visits.parquet").
visits = dp.Pot(
    {
        "variant": ["A", "A", "B", "B"],
        "converted": [True, False, True, False],
        "pval": [50_000, 950_000, 50_500, 949_500],
    }
)

rates = dp.bayes.rate(visits, event={"converted": True}, by="variant")
for row in rates.interval("rate", by="variant").to_pylist():
    print("{variant} converts at {low:.3%} to {high:.3%} (95% interval)".format(**row))

a, b = rates[{"variant": "A"}], rates[{"variant": "B"}]
better = dp.bayes.prob_greater(b, a)
print(f"P(B is better than A) = {better:.4f}")

lift = dp.stats.risk(visits, event={"converted": True}, exposure={"variant": "B"}).ratio
print(f"B's rate over A's: {lift}")

low, high = dp.bayes.predictive(b, "rate", trials=1000).interval()
print(f"Of B's next 1,000 visitors, {low} to {high} will convert (95% interval)")

ax = rates.plot(title=f"P(B > A) = {better:.3f}")
ax.figure.set_size_inches(7.4, 3)
ax.figure.savefig("posterior.png", dpi=100)
print("Wrote posterior.png")
