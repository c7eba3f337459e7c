"""How much of the globe is water? The posterior after each toss, as panels and as an animation.

The example is from Richard McElreath's Statistical Rethinking. It writes globe.png and globe.gif.
Needs duckpot[plot].
"""

import itertools

import matplotlib.pyplot as plt
from matplotlib.animation import FuncAnimation

import duckpot as dp

TOSSES = "WLWWWLWLW"

prior = dp.bayes.grid("water", 0, 1, 201)
likelihoods = [dp.bayes.binomial(prior, "water", int(toss == "W"), 1) for toss in TOSSES]
beliefs = dp.collect(itertools.accumulate(likelihoods, dp.Pot.assimilate, initial=prior))

at_once = prior.assimilate(dp.bayes.binomial(prior, "water", TOSSES.count("W"), len(TOSSES)))
print("One at a time equals all at once:", beliefs[-1].allclose(at_once))
print("Mean {:.3f}, 95% interval {:.3f} to {:.3f}".format(at_once.mean(), *at_once.interval()))


def draw(ax, seen):
    """The posterior after so many tosses, with the one before it dashed."""
    ax.clear()
    beliefs[seen].plot(ax, title=" ".join(TOSSES[:seen]))
    before = beliefs[seen - 1].to_arrow()
    ax.plot(before["water"], before["pval"].to_numpy() * 200, "--", color="0.6", linewidth=1)
    ax.set_ylim(0, 3.8)


figure, panels = plt.subplots(3, 3, figsize=(9, 7), gridspec_kw={"hspace": 0.3})
for seen, panel in enumerate(panels.flat, start=1):
    draw(panel, seen)
    panel.label_outer()
figure.savefig("globe.png", dpi=110)

figure, ax = plt.subplots(figsize=(5, 3.2), gridspec_kw={"bottom": 0.15})
frames = range(1, len(TOSSES) + 1)
FuncAnimation(figure, lambda seen: draw(ax, seen), frames, interval=700).save("globe.gif", "pillow")
print("Wrote globe.png and globe.gif")
