PYTHON ?= python3
BIN := .venv/bin
QUADMIMIC := $(BIN)/quadmimic
READY := .venv/ready
MODEL ?= architectures/best.h5
MODELS ?= $(wildcard $(patsubst %,architectures/%.h5,finetuned best ann ann_feedback lstm lstmcnn clstm))
SEEDED := $(if $(SEED),--seed $(SEED))

.PHONY: all setup dataset tune evaluate finetune demo test lint bench help
.NOTPARALLEL:

all: dataset tune finetune  ## dataset, tune, finetune and evaluate (the default); takes RECIPE=smoke and SEED=1
	$(MAKE) evaluate

setup: $(READY)  ## create .venv with the pinned dependencies

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "quadmimic needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

dataset: $(READY)  ## fly the PID and write dataset/flights.h5
	$(QUADMIMIC) dataset --recipe $(or $(RECIPE),dataset/recipe.toml) $(SEEDED)

tune: $(READY)  ## search the five families and write architectures/*.h5
	$(QUADMIMIC) tune --recipe $(or $(RECIPE),architectures/recipe.toml) $(SEEDED)

evaluate: $(READY)  ## score them in PyBullet and write results/report.html
	$(if $(MODELS),,$(error There are no models in architectures/. Run `make tune` first, or `make demo`))
	$(QUADMIMIC) evaluate $(MODELS)

finetune: $(READY)  ## improve MODEL past the PID and write architectures/finetuned.h5
	$(QUADMIMIC) finetune $(MODEL) --recipe $(or $(RECIPE),architectures/recipe.toml) $(SEEDED)

demo: $(READY)  ## score the shipped models on steps, a path and unknown drones, with no training
	$(QUADMIMIC) evaluate universal agile imitation --scenario step lemniscate envelope margins --out results/demo

test: $(READY)  ## run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)  ## run ruff on everything and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)  ## time every command and call, beside the peers that are installed
	$(BIN)/python benchmarks/speed.py

help:  ## list these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile
