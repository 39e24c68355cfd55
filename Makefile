PYTHON ?= python3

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

# The package takes any PyTorch from 2.4. This is the release that the figures were measured with.
TORCH ?= torch==2.13.0

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
