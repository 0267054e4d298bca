"""The public names are a promise, so adding or removing one must be deliberate."""

import inspect
import subprocess
import sys

import eb_nbdev as eb


def test_the_public_names():
    assert sorted(eb.__all__) == [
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
        "MLE",
        "MatrixFit",
        "Minimax",
        "NPMLE",
        "Oracle",
        "Prediction",
        "Prior",
        "PriorTransformer",
        "Robbins",
        "ThesisTransformer",
        "compare",
        "discoveries",
        "fit",
        "fit_groups",
        "fit_matrix",
        "fit_table",
        "load_fit",
        "ranks",
        "read_table",
        "report",
        "save_fit",
        "write_table",
    ]
    assert all(inspect.getdoc(getattr(eb, name)) for name in eb.__all__)


def test_the_results_public_attributes():
    def public(result):
        return " ".join(name for name in dir(result) if not name.startswith("_"))

    fit = eb.fit([1, 9, 30], method="gamma")
    assert public(fit) == (
        "apply baseline coefficients counts diagnostics exposure frequency interval log_likelihood mean method "
        "plot predict prior prob_above ratio sd to_frame top"
    )
    assert public(fit.predict()) == "cdf interval mean pmf sd to_frame total"
    assert (
        public(eb.fit_matrix([[1], [9]], method="gamma")) == "get interval items keys mean sd to_frame values"
    )


def test_options_are_keyword_only():
    for name in eb.__all__:
        if inspect.isfunction(function := getattr(eb, name)):
            kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
            assert kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD) <= 2, name


def test_the_classical_methods_load_no_heavy_library():
    code = """
import sys, pandas, eb_nbdev as eb
for method in ("npmle", "gamma", "robbins", "erm", "mle", "minimax"):
    eb.fit_table(pandas.DataFrame({"x": [1, 9, 30]}), count="x", method=method)
print(*{"torch", "cvxpy", "matplotlib", "sklearn", "openpyxl"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""
