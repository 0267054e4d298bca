"""Fits that are no panels, and what they answer. Run under a release to record it: python others.py FOLDER"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import eb_nbdev as eb


def fits():
    """One of each kind that version 2 added."""
    rng, names = np.random.RandomState(0), [f"u{each}" for each in range(40)]
    age, kind = rng.randint(20, 60, 40), np.array(["a", "b"])[np.arange(40) % 2]
    rate = rng.gamma(3, 2, 40) * np.exp(age / 40 - 1)
    counts = pd.DataFrame(rng.poisson(rate[:, None] * [1, 2]), names, ["x", "y"])
    joint, traits = eb.fit_matrix(counts, joint=True), {"age": age, "kind": kind}
    return {
        "covariates": eb.fit(counts.x, 2, covariates=traits, method="gamma"),
        "proportions": eb.fit(counts.x, trials=50, covariates=traits, method="conjugate"),
        "effects": eb.fit(np.log(counts.y + 1) - 2, se=0.3, method="npmle"),
        "ranges": eb.fit(counts.x.astype(object).mask(counts.x < 3, "<3"), method="gamma"),
        "means": eb.fit(counts.x, method="robbins"),
        "joint": joint,
        "column": eb.fit_matrix(counts, joint=True, method="npmle")["y"],
    }


def answers(fit):
    """Each rate and, if it has one, its standard deviation."""
    found = {"mean": fit.mean} | ({} if getattr(fit, "method", "") == "robbins" else {"sd": fit.sd})
    return {name: np.ravel(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", eb.FitWarning)
    folder, made = Path(sys.argv[1]), fits()
    eb.save_fit(made, folder / "others.fit.json")
    (folder / "others.json").write_text(json.dumps({name: answers(fit) for name, fit in made.items()}) + "\n")
