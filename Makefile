# What these targets fetch stays in .venv and .tools. Options go in ARGS: make demo ARGS="--duration 90s"

PYTHON ?= python3
VENV ?= .venv
# The folder of `make up`. It holds the history, so it is outside the checkout.
DIR = $(HOME)/gpuwarden-site
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: demo up test quick lint bench generate tools

demo: $(VENV)/.installed tools
	$(VENV)/bin/gpuwarden demo $(ARGS)

up: $(VENV)/.installed tools
	exec $(VENV)/bin/gpuwarden up "$(patsubst ~/%,$(HOME)/%,$(DIR))" $(ARGS)

# Most tests wait for a server or a timer, so more run at once than there are cores.
PYTEST = $(VENV)/bin/pytest --numprocesses=5 --dist=loadscope --no-loadscope-reorder

test: lint tools
	$(PYTEST) $(ARGS)

quick: lint
	$(PYTEST) -m quick $(ARGS)

# Grafana's library, which generates the dashboards, needs Python 3.11.
lint: $(VENV)/.installed-dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/python -c 'import sys; sys.exit(sys.version_info >= (3, 11))' || $(VENV)/bin/mypy dashboards

bench: $(VENV)/.installed-dev .tools/peers/.installed tools
	$(VENV)/bin/python benchmarks/run.py $(ARGS)
	$(VENV)/bin/python benchmarks/calls.py

generate: $(VENV)/.installed-dev
	$(VENV)/bin/python -m gpuwarden.metrics.reference > docs/metrics.md
	$(VENV)/bin/python dashboards/generate.py

tools:
	@scripts/get-tools prometheus alertmanager

$(VENV)/bin/pip .tools/peers/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or newer is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(@:/bin/pip=)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# The programs that the benchmarks compare with. They pin their own nvidia-ml-py, so they live apart.
.tools/peers/.installed: | .tools/peers/bin/pip
	.tools/peers/bin/pip install --quiet nvitop nvitop-exporter
	@touch $@
