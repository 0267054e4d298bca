"""What a release offers to programs: its names, their arguments, its flags, and its answers on seeded data.

`python tests/releases/surface.py FOLDER` records all that for the installed release, with a stored file of each
kind. `tests/test_releases.py` holds today's code to every such folder.
"""

import contextlib
import inspect
import io
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import eb_nbdev as eb
from eb_nbdev.cli import main

PRIOR_METHODS = ("auto", "npmle", "gamma")
MEAN_METHODS = ("mle", "robbins", "erm", "minimax", "t18", "t24", "t18r", "t24r")
CHECKPOINTS = {
    "prior": lambda path: eb.PriorTransformer(checkpoint=path),
    "thesis": lambda path: eb.ThesisTransformer(path),
}


def arguments(function):
    """Each argument's name, kind and default."""
    return [
        [each.name, each.kind.name, "required" if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if not each.name.startswith("_")
    ]


def names():
    """Every public name, with its arguments if a user can call it."""
    offered = {f"eb.{name}": getattr(eb, name) for name in eb.__all__}
    for module in ("binomial", "regression", "theory"):
        home = getattr(eb, module)
        offered |= {f"eb.{module}.{name}": getattr(home, name) for name in home.__all__}
    fit = eb.fit([1, 9, 30], method="gamma")
    results = {
        "eb.Fit": fit,
        "eb.Prediction": fit.predict(),
        "eb.MatrixFit": eb.fit_matrix([[1], [9]], method="gamma"),
        "eb.binomial.BinomialFit": eb.binomial.fit([1, 9, 20], 20),
        "posterior": fit.prior.posterior([1]),
        "total": fit.predict().total(),
        "gamma prior": fit.prior,
        "discrete prior": eb.DiscretePrior([1, 2]),
    }
    found = {}
    for path, thing in (offered | results).items():
        made_by_users = path not in results and not (isinstance(thing, type) and issubclass(thing, Exception))
        found[path] = arguments(thing) if made_by_users and path != "eb.Estimator" else None
        if not inspect.isfunction(thing):
            for name in (name for name in dir(thing) if not name.startswith("_")):
                member = inspect.getattr_static(thing, name, None)
                ours = inspect.isfunction(member) and member.__module__.startswith("eb_nbdev")
                found[f"{path}.{name}"] = arguments(member) if ours else None
    return found


def flags():
    """Each command's flags, from its help."""
    found = {}
    for command in ("", "estimate", "compare", "report"):
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            main([*command.split(), "--help"])
        found[command] = sorted(set(re.findall(r"(?:^  |, )(--?[a-z][-a-z]*)", text.getvalue(), re.M)))
    return found


def units():
    """Sixty units of two kinds, made without a generator so that no change of NumPy's can move them."""
    i = np.arange(60)
    years, rate = 0.5 + (i * 7 % 11) / 2, np.where(i % 3, 3.0, 11.0) * (0.6 + (i * 13 % 17) / 20)
    noise = np.sin(i * i + 1.0) * 1.4
    return pd.DataFrame(
        {
            "x": np.round(np.maximum(rate + noise * rate**0.5, 0)).astype(int),
            "y": np.round(np.maximum(rate * years + noise * (rate * years) ** 0.5, 0)).astype(int),
            "years": years,
            "kind": np.where(i % 3, "a", "b"),
            "age": 20.0 + i * 13 % 17,
        },
        [f"u{number}" for number in i],
    )


def fits():
    """A fit by each method, and one of each kind that can be saved."""
    data, seeded = units(), np.random.default_rng(0)
    many = seeded.poisson(seeded.gamma(2, 4, 2000) + 20 * (seeded.random(2000) < 0.3))
    values, frequency = np.unique(many, return_counts=True)
    made = {method: eb.fit(data.x, method=method) for method in PRIOR_METHODS + MEAN_METHODS}
    for method in PRIOR_METHODS:
        made[f"{method}, exposures"] = eb.fit(data.y, data.years, method=method)
        made[f"{method}, frequencies"] = eb.fit(values, frequency=frequency, method=method)
    for method in ("npmle", "gamma"):
        made[f"{method}, truncated"] = eb.fit(data.x[data.x > 1], method=method, truncate=(2, None))
    made["gamma, censored"] = eb.fit(data.x.clip(upper=12), method="gamma", censor=12)
    made["oracle"] = eb.fit(data.x, method=eb.Oracle(eb.DiscretePrior([2, 4, 12], [1, 2, 1])))
    made["applied"] = made["gamma, exposures"].apply([0, 7, 30], [0.5, 2, 3])
    return made


def answers(fit):
    """What a fit says of its rows."""
    found = {name: values for name, values in fit.to_frame().items() if name != "method"}
    found |= {"baseline": fit.baseline, "predicted": fit.predict(2).mean}
    if "sd" in found:
        found |= {
            "prob_above": fit.prob_above(5.1),
            "pmf": fit.predict(2).pmf(6),
            "log_likelihood": fit.log_likelihood,
            "total": fit.predict(2).total()[:2],
        }
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def reopened(path):
    """What a saved fit says of its own rows, and of new ones."""
    data, saved, found = units(), eb.load_fit(path), {}
    for key, fit in (saved if isinstance(saved, dict) else {"": saved}).items():
        said = answers(fit) if len(fit.counts) else {}
        if fit.method in PRIOR_METHODS:
            traits = None if fit.coefficients is None else data[["kind", "age"]]
            new = fit.apply(data.y, data.years, covariates=traits)
            said |= {f"new {name}": values for name, values in answers(new).items()}
        if fit.coefficients is not None:
            said["coefficients"] = fit.coefficients.to_numpy().ravel().tolist()
        found |= {f"{key} {fit.method} {name}": values for name, values in said.items()}
    return found


def others():
    """The public functions that are not `fit`."""
    data = units()
    options = {"count": "y", "exposure": "years", "by": "kind", "method": "gamma"}
    table = eb.fit_table(data, **options, threshold=1.2, relative=True, fdr=0.2, predict=1)
    found = {f"fit_table {name}": table[name] for name in table.columns[5:].drop("method")}
    found["fit_matrix"] = eb.fit_matrix(data[["x", "y"]], method="gamma").mean
    found["discoveries"] = eb.discoveries(eb.fit(data.y, data.years, method="gamma"), 6)
    found["compare"] = eb.compare(
        data.x, future=data.y, future_exposure=data.years, methods=["gamma", "mle"]
    ).rmse
    found["binomial"] = eb.binomial.fit(data.x, 30).to_frame()
    design = data[["years", "age"]]
    for name in ("EvidenceRidge", "ARD"):
        found[name] = getattr(eb.regression, name)().fit(design, data.y).predict(design)
    return {name: np.ravel(np.asarray(values, float)).tolist() for name, values in found.items()}


def store(folder):
    """Write a saved fit of each kind."""
    data, made = units(), fits()
    kinds = ["auto", "npmle, frequencies", "gamma, exposures", "npmle, truncated", "gamma, censored"]
    stored = {name.replace(", ", "-"): made[name] for name in [*kinds, "erm", "oracle", "applied"]}
    stored["covariates"] = eb.fit(data.y, data.years, covariates=data[["kind", "age"]], log_exposure=True)
    stored["groups"] = eb.fit_groups(data, count="y", exposure="years", by="kind", method="gamma")
    for name, fit in stored.items():
        eb.save_fit(fit, folder / f"{name}.fit.json")
    eb.save_fit(stored["covariates"], folder / "covariates-without-rows.fit.json", rows=False)


def record(folder):
    """Record the release. `folder` already holds a small checkpoint of each kind, from its training code."""
    store(folder)
    facts = {
        "names": names(),
        "flags": flags(),
        "fits": {name: answers(fit) for name, fit in fits().items()},
        "others": others(),
        "saved fits": {path.name: reopened(path) for path in sorted(folder.glob("*.fit.json"))},
        "checkpoints": {
            kind: answers(eb.fit(units().x, method=load(folder / f"{kind}.safetensors")))
            for kind, load in CHECKPOINTS.items()
        },
    }
    text = json.dumps(json.loads(json.dumps(facts), parse_float=lambda number: float(f"{float(number):.9g}")))
    (folder / "record.json").write_text(text + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", eb.FitWarning)
    record(Path(sys.argv[1]))
