# uv finds or fetches the Python of .python-version. Where there is no uv, any python3 installs one in .tools.
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
INSTALL = $(UV) pip install --quiet --python .venv
BIN := .venv/bin
QUADMIMIC := $(BIN)/quadmimic
READY := .venv/ready
MODEL ?= architectures/best.h5
MODELS ?= $(wildcard $(patsubst %,architectures/%.h5,finetuned best ann ann_feedback lstm lstmcnn clstm))
SEEDED := $(if $(SEED),--seed $(SEED))
CONTROL := pipeline/quadmimic/control
POLICIES := $(addprefix shipped-,rate takeoff motor-failure)
# Each comes after the file that it starts from.
SHIPPED := $(addprefix shipped-,universal robust geometric geometric-agile imitation agile dslpid-agile dslpid-robust) $(POLICIES)

.PHONY: all setup lock dataset tune evaluate finetune demo shipped $(SHIPPED) test lint bench help
.NOTPARALLEL:

all: dataset tune finetune  ## dataset, tune, finetune and evaluate (the default); takes RECIPE=smoke and SEED=1
	$(MAKE) evaluate

setup: $(READY)  ## create .venv with the pinned dependencies

.tools/bin/uv:
	@python3 -m venv .tools && .tools/bin/python -m pip install --quiet uv || { \
	  echo "Could not install uv with python3. Install it from docs.astral.sh/uv, and run make again." >&2; exit 1; }

$(READY): requirements.lock pyproject.toml .python-version | $(filter .tools/%,$(UV))
	@$(UV) venv --quiet --clear $(if $(PYTHON),--python $(PYTHON)) .venv || { \
	  echo "quadmimic needs Python $$(cat .python-version). Install it, or name it: make PYTHON=/path/to/python" >&2; exit 1; }
	@# pybullet has no wheel for this Python. uv keeps the one that it compiles, for every clone on the machine.
	@# With no compiler to call, this succeeds only if uv has it already.
	@CC=false CXX=false $(INSTALL) $$(grep ^pybullet== requirements.lock) 2>/dev/null || { \
	  command -v $(firstword $(CXX)) >/dev/null || { \
	    echo "pybullet must be compiled, and there is no C++ compiler. Install g++ or clang++." >&2; exit 1; }; \
	  echo "Compiling pybullet, once on this machine. It takes about six minutes."; }
	$(INSTALL) --requirement requirements.lock
	$(INSTALL) --no-deps --editable .
	@touch $@

lock: | $(filter .tools/%,$(UV))  ## pin the latest release of each dependency in requirements.lock
	$(UV) pip compile --quiet --universal --all-extras --upgrade --no-header --no-annotate pyproject.toml -o requirements.lock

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

shipped: $(SHIPPED)  ## train the package's models, gains and policies again; shipped-NAME trains one

shipped-universal: $(READY)
	$(QUADMIMIC) finetune geometric_untuned --recipe universal --out $(CONTROL)/neural/models/universal.h5

shipped-robust: $(READY)
	$(QUADMIMIC) finetune universal --airframe cf2x --recipe robust --out $(CONTROL)/neural/models/robust.h5

shipped-geometric: $(READY)
	$(QUADMIMIC) finetune geometric_untuned --recipe fleet --out $(CONTROL)/geometric/schedules/robust.toml

shipped-geometric-agile: $(READY)
	$(QUADMIMIC) finetune geometric --recipe agile --out $(CONTROL)/geometric/schedules/agile.toml

# This reads no recipe, and works in build/, so that your own recipes and models play no part.
shipped-imitation: $(READY)
	$(QUADMIMIC) dataset --out build/imitation/flights.h5
	$(QUADMIMIC) tune --dataset build/imitation/flights.h5 --family lstmcnn --out build/imitation
	cp build/imitation/lstmcnn.h5 $(CONTROL)/neural/models/imitation.h5

shipped-agile: $(READY)
	$(QUADMIMIC) finetune imitation --recipe agile --out $(CONTROL)/neural/models/agile.h5

shipped-dslpid-agile shipped-dslpid-robust: shipped-dslpid-%: $(READY)
	$(QUADMIMIC) finetune dslpid_retuned --recipe $* --out $(CONTROL)/pid/gains/$*.toml

$(POLICIES): shipped-%: $(READY)
	$(QUADMIMIC) rl train $* --out pipeline/quadmimic/rl/policies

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
