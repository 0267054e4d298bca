"""The public names are a promise, so adding or removing one must be deliberate."""

import inspect
import subprocess
import sys

import eb_nbdev as eb


def test_the_public_names():
    assert sorted(eb.__all__) == [
        "BeforeAfter",
        "Conjugate",
        "Counts",
        "DiscretePrior",
        "ERM",
        "Estimate",
        "Estimator",
        "Fit",
        "FitWarning",
        "Gamma",
        "GammaPrior",
        "InputError",
        "JointFit",
        "JointPrior",
        "JointTransformer",
        "MLE",
        "MatrixFit",
        "Minimax",
        "NPMLE",
        "Oracle",
        "PanelFit",
        "Prediction",
        "Prior",
        "PriorTransformer",
        "RateEncoder",
        "Robbins",
        "ThesisTransformer",
        "before_after",
        "bonus_malus",
        "check_estimator",
        "compare",
        "count_events",
        "discoveries",
        "fit",
        "fit_groups",
        "fit_matrix",
        "fit_panel",
        "fit_table",
        "load_fit",
        "ranks",
        "read_table",
        "report",
        "save_fit",
        "simulate",
        "train_network",
        "write_table",
    ]
    assert all(inspect.getdoc(getattr(eb, name)) for name in eb.__all__)


def test_the_results_public_attributes():
    def public(result):
        return " ".join(name for name in dir(result) if not name.startswith("_"))

    fit = eb.fit([1, 9, 30], method="gamma")
    assert public(fit) == (
        "apply baseline coefficients counts credibility diagnostics effects exposure frequency interval "
        "log_likelihood mean method notices plot predict prior prob_above ratio sd signs to_frame top"
    )
    assert public(fit.predict()) == "cdf interval mean notices pmf quantile sample sd to_frame total totals"
    assert (
        public(eb.fit_matrix([[1], [9]], method="gamma")) == "get interval items keys mean sd to_frame values"
    )


def test_options_are_keyword_only():
    for name in eb.__all__:
        if inspect.isfunction(function := getattr(eb, name)):
            kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
            assert kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD) <= (
                3 if name == "before_after" else 2
            ), name


def test_an_ordinary_job_loads_no_heavy_library():
    code = """
import sys, pandas, eb_nbdev as eb
for method in ("auto", "t24", "npmle", "gamma", "robbins", "erm", "mle", "minimax"):
    eb.fit_table(pandas.DataFrame({"x": [1, 9, 30]}), count="x", method=method)
print(*{"torch", "numba", "cvxpy", "matplotlib", "sklearn", "openpyxl"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""
