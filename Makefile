# The version in .python-version if it is installed, since Ray has no build for a later one.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)

.PHONY: demo test lint

demo: .venv/installed
	.venv/bin/factfill demo

test: .venv/installed
	.venv/bin/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# .ci/run asks for the release that the figures were measured with.
TORCH ?= torch

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
