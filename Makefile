# Every target sets up what it needs in .venv.
PYTHON ?= python3
# Relative, so that no command holds the checkout's path, which may have a space in it.
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# pip leaves compiling to the first import, which must store it, or every start is slow and `make bench` flatters us.
unexport PYTHONDONTWRITEBYTECODE
# The test runners use both cores themselves, and small matrices gain nothing from threads.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
ENV := .venv/.installed
LOWEST := .venv/lowest
LOWEST_TESTS := $(addprefix tests/test_,$(addsuffix .py,releases cli files dask))

.PHONY: demo test test-lowest lab export lint check-sync docs docs-sample experiment bench publish quarto

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Set PYTHON to a Python of 3.11 or later")'
	$(PYTHON) -m venv .venv

$(ENV): pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --no-compile torch==2.13.0 --editable '.[dev]'
	touch $@

# The demo runs from the checkout, without torch or the development tools.
.venv/.demo: pyproject.toml tools/demo_requirements.py | $(BIN)/pip
	$(BIN)/python tools/demo_requirements.py > .venv/demo.txt
	$(BIN)/python -m pip install --quiet --no-compile -r .venv/demo.txt
	touch $@

demo: .venv/.demo
	$(BIN)/python -m eb_nbdev.demo --output out/demo

test: $(ENV)
	$(ONE_THREAD) MPLBACKEND=agg $(BIN)/nbdev_test --n_workers 2
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 2 --dist worksteal --durations 10

# The lowest versions that pyproject.toml allows, in a folder that is put ahead of .venv's own.
$(LOWEST)/.installed: $(ENV)
	rm -rf $(LOWEST)
	$(BIN)/python tools/lowest.py > .venv/lowest.txt
	$(BIN)/python -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: --target $(LOWEST) -r .venv/lowest.txt
	touch $@

test-lowest: $(LOWEST)/.installed
	$(ONE_THREAD) PYTHONPATH="$(CURDIR)/$(LOWEST)" $(BIN)/python tools/lowest.py --check
	$(ONE_THREAD) PYTHONPATH="$(CURDIR)/$(LOWEST)" $(BIN)/pytest -W error::FutureWarning $(LOWEST_TESTS)

lab: $(ENV)
	$(BIN)/jupyter lab nbs

# Run after editing a notebook: cleans it, and regenerates the package and the README.
export: $(ENV) quarto
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export
	$(BIN)/nbdev_readme

lint: $(ENV)
	$(BIN)/ruff check nbs tests tools
	$(BIN)/ruff format --check nbs tests tools
	$(BIN)/ruff check --select F eb_nbdev
	$(BIN)/lint-imports
	$(BIN)/mypy

check-sync: $(ENV) quarto
	bash .ci/check-sync

# make docs PAGES="choosing.ipynb reference/eb.fit.qmd" renders only those.
docs: $(ENV) quarto
	$(ONE_THREAD) $(BIN)/python tools/build_site.py $(PAGES)
	$(BIN)/python tools/check_site.py _docs $(if $(PAGES),--some-pages)
	$(if $(PAGES),,$(BIN)/python tools/check_search.py _docs)

# A page of each kind, and those that the search must find. All the pages take several minutes.
SAMPLE := index.ipynb tutorials/insurance.ipynb experiments/verdicts.ipynb \
  $(addprefix reference/,$(addsuffix .qmd,eb.fit eb.fit_table eb.Fit-class eb-nbdev-estimate))
docs-sample:
	$(MAKE) docs PAGES="$(SAMPLE)"
	$(BIN)/python tools/check_search.py _docs

# make experiment NAME=train ARGS="-p steps 100"
experiment: $(ENV)
	@test -f nbs/experiments/$(NAME).ipynb || { echo "Set NAME to one of:" $(basename $(notdir $(wildcard nbs/experiments/*.ipynb))); exit 2; }
	mkdir -p out
	$(BIN)/papermill nbs/experiments/$(NAME).ipynb out/$(NAME).ipynb --stderr-file /dev/stderr $(ARGS)

bench:
	$(MAKE) experiment NAME=benchmarks
	$(MAKE) experiment NAME=panel_benchmarks

# Put the outputs of the last `make experiment NAME=...` on the site.
publish: $(ENV)
	$(BIN)/jupyter nbconvert out/$(NAME).ipynb --to notebook --output-dir nbs/experiments \
	  --TagRemovePreprocessor.enabled=True --TagRemovePreprocessor.remove_cell_tags=injected-parameters
	$(BIN)/nbdev_clean --fname nbs/experiments/$(NAME).ipynb
	if [ -f out/thesis/$(NAME).json ]; then cp out/thesis/$(NAME).json nbs/experiments/results/; fi

# Quarto builds the site and the README.
quarto: $(ENV)
	@command -v quarto >/dev/null || sh tools/install_quarto.sh
