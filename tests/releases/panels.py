"""Small panels, and what their fits answer. Run under a release to record it: python panels.py FOLDER"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import eb_nbdev as eb

UNITS, SIDE = 36, 6
CELL = np.arange(UNITS).reshape(SIDE, SIDE)
PAIRS = "u" + pd.DataFrame(
    {0: np.append(CELL[1:], CELL[:, 1:]), 1: np.append(CELL[:-1], CELL[:, :-1])}
).astype(str)
COUNTS = {"count": "count", "exposure": "size", "period": "year"}
OPTIONS = {
    "covariates": COUNTS | {"covariates": ["price", "kind"]},
    "neighbours": COUNTS | {"neighbours": PAIRS},
    "season": COUNTS | {"count": "sales", "period": "quarter"},
    "proportions": {"count": "wins", "trials": "trials", "period": "year", "covariates": "price"},
    "effects": {"estimate": "estimate", "se": "se", "period": "year"},
    "no-periods": COUNTS | {"period": None, "covariates": ["price", "kind"]},
}
PERIODS = 10


def table():
    """The rows of every panel, for two more periods than are fitted. `truth` is the mean of `count`."""
    rng, (unit, step) = np.random.RandomState(0), np.divmod(np.arange(UNITS * (PERIODS + 2)), PERIODS + 2)
    price, size = rng.normal(size=len(unit)).round(2), rng.randint(5, 30, UNITS)[unit]
    level = 0.2 * (unit // SIDE - 2.5) + rng.normal(0, 0.25, UNITS)[unit] - 0.2 * price + 0.3 * (unit % 2)
    return pd.DataFrame(
        {
            "unit": [f"u{each}" for each in unit],
            "year": 2010 + step,
            "quarter": [f"{2020 + each // 4}Q{1 + each % 4}" for each in step],
            "price": price,
            "kind": np.array(["a", "b"])[unit % 2],
            "size": size,
            "trials": 3 * size,
            "se": size**-0.5,
            "truth": size * np.exp(level),
            "count": rng.poisson(size * np.exp(level)),
            "sales": rng.poisson(size * np.exp(level) * np.array([2, 1, 0.5, 1])[step % 4]),
            "wins": rng.binomial(3 * size, 1 / (1 + np.exp(1 - level))),
            "estimate": rng.normal(level, size**-0.5),
        }
    )


def answers(fit):
    """The latest rates, and what the fit says it has learned."""
    found = dict(fit.latest.to_frame().select_dtypes("number"))
    found |= {"credibility": fit.latest.credibility, "variation": fit.variation}
    found |= {"half-life": [np.nan_to_num(fit.half_life)], "levels": fit.levels.to_numpy().ravel()}
    for name, effect in fit.effects().items():
        found[f"effect of {name}"] = effect.iloc[:, 1:4].to_numpy().ravel()
    return {name: np.asarray(values, float).tolist() for name, values in found.items() if len(values)}


if __name__ == "__main__":
    warnings.simplefilter("ignore", eb.FitWarning)
    folder, rows, record = Path(sys.argv[1]), table(), {}
    for name, options in OPTIONS.items():
        fit = eb.fit_panel(rows[rows.year < 2010 + PERIODS], unit="unit", **options)
        eb.save_fit(fit, folder / f"{name}.fit.json")
        forecast = fit.forecast(rows[rows.year == 2010 + PERIODS])
        record[name] = {"answers": answers(fit), "forecast": np.asarray(forecast.mean).tolist()}
    (folder / "record.json").write_text(json.dumps(record) + "\n")
