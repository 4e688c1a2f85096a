# Everything that these targets fetch stays in .venv and .tools. Options go in ARGS: make demo ARGS="--duration 90s"

PYTHON ?= python3
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test lint bench generate tools

demo: .venv/.installed tools
	.venv/bin/gpuwarden demo $(ARGS)

test: lint tools
	.venv/bin/pytest $(ARGS)

lint: .venv/.installed-dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/mypy dashboards

bench: .venv/.installed-dev .tools/peers/.installed
	.venv/bin/python benchmarks/run.py $(ARGS)

generate: .venv/.installed-dev
	.venv/bin/python -m gpuwarden.metrics.reference > docs/metrics.md
	.venv/bin/python dashboards/generate.py

tools:
	@scripts/get-tools prometheus alertmanager

.venv/bin/pip .tools/peers/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(@:/bin/pip=)

.venv/.installed: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.installed

# The programs that the benchmarks compare with. They pin their own nvidia-ml-py, so they live apart.
.tools/peers/.installed: | .tools/peers/bin/pip
	.tools/peers/bin/pip install --quiet nvitop nvitop-exporter
	@touch $@
