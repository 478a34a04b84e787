PYTHON ?= python3
# dvc.yaml says `python`, which must be the environment's. make itself ignores a PATH exported here.
IN_VENV := PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: run test benchmark

run: .venv/installed
	$(IN_VENV) dvc repro
	@cat metrics/auc.json

test: .venv/installed
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports
	$(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

benchmark: .venv/installed
	$(IN_VENV) pip install --quiet --constraint requirements.txt --editable ".[benchmarks]"
	$(IN_VENV) python -m benchmarks.accuracy

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(IN_VENV) pip install --quiet --requirement requirements.txt
	$(IN_VENV) pip install --quiet --no-deps --editable .
	touch $@
