# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The test runners use both cores themselves, and small matrices gain nothing from threads.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
ENV := .venv/.installed

.PHONY: demo test lab export lint check-sync docs experiment bench publish quarto

$(ENV): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable '.[dev]'
	touch $@

demo: $(ENV)
	$(BIN)/python -m eb_nbdev.demo --output out/demo

test: $(ENV)
	$(ONE_THREAD) MPLBACKEND=agg $(BIN)/nbdev_test --n_workers 2
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 2 --dist loadfile

lab: $(ENV)
	$(BIN)/jupyter lab nbs

# Run after editing a notebook: cleans it, and regenerates the package and the README.
export: $(ENV) quarto
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export
	$(BIN)/nbdev_readme

lint: $(ENV)
	$(BIN)/ruff check nbs tests .ci
	$(BIN)/ruff format --check nbs tests .ci
	$(BIN)/ruff check --select F eb_nbdev
	$(BIN)/lint-imports
	$(BIN)/mypy

check-sync: $(ENV) quarto
	bash .ci/check-sync

docs: $(ENV) quarto
	$(ONE_THREAD) $(BIN)/nbdev_docs --n_workers 2
	$(BIN)/python .ci/check_links.py _docs

# make experiment NAME=train ARGS="-p steps 100"
experiment: $(ENV)
	@test -f nbs/experiments/$(NAME).ipynb || { echo "Set NAME to one of:" $(basename $(notdir $(wildcard nbs/experiments/*.ipynb))); exit 2; }
	mkdir -p out
	$(BIN)/papermill nbs/experiments/$(NAME).ipynb out/$(NAME).ipynb --stderr-file /dev/stderr $(ARGS)

bench:
	$(MAKE) experiment NAME=benchmarks

# Put the outputs of the last `make experiment NAME=...` on the site.
publish: $(ENV)
	$(BIN)/jupyter nbconvert out/$(NAME).ipynb --to notebook --output-dir nbs/experiments \
	  --TagRemovePreprocessor.enabled=True --TagRemovePreprocessor.remove_cell_tags=injected-parameters
	$(BIN)/nbdev_clean --fname nbs/experiments/$(NAME).ipynb
	if [ -f out/thesis/$(NAME).json ]; then cp out/thesis/$(NAME).json nbs/experiments/results/; fi

# Quarto builds the site and the README. conda-forge's build runs only inside its own environment.
quarto: $(ENV)
	@command -v quarto >/dev/null || { \
	  command -v micromamba >/dev/null || { echo "Install Quarto (quarto.org), or micromamba to have it fetched."; exit 2; }; \
	  micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/quarto" --channel conda-forge quarto && \
	  printf '#!/bin/sh\nexec micromamba run --prefix "%s" "%s/bin/quarto" "$$@"\n' "$(CURDIR)/.venv/quarto" "$(CURDIR)/.venv/quarto" > "$(BIN)/quarto" && \
	  chmod +x "$(BIN)/quarto"; }
