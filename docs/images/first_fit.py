"""Draw the README's figure, from the study of `priorzoo demo`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import priorzoo as pz
from priorzoo.commands.demo import PVE, SAMPLES, SIGNALS, VARIANTS

study = pz.simulate(SAMPLES, VARIANTS, SIGNALS, PVE, seed=0)
fit, causal = pz.fit(study.data), np.flatnonzero(study.effects)
panels = {
    ("Each variant alone", "−log10 p"): -np.log10(fit.marginal["p_value"]),
    ("All together: the posterior probability of inclusion", "PPI"): fit.variants["ppi"],
}
figure, axes = plt.subplots(2, 1, figsize=(8, 3.4), sharex=True, layout="constrained")
for axis, ((title, label), values) in zip(axes, panels.items(), strict=True):
    axis.plot(values, ".", color="#44607a", ms=4)
    axis.plot(values[causal], "o", color="#d1352b", mfc="none", ms=9, label="truly causal")
    axis.set_title(title, loc="left", fontsize=11)
    axis.set(ylabel=label, xlim=(0, VARIANTS), ymargin=0.1)
    axis.spines[["top", "right"]].set_visible(False)
axes[1].set_xlabel("Variant")
figure.legend(*axes[0].get_legend_handles_labels(), loc="upper right", frameon=False)
figure.align_ylabels()
figure.savefig(Path(__file__).with_name("first-fit.png"), dpi=100)
