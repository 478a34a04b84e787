PYTHON ?= python3
# dvc.yaml says `python`, which must be the environment's. make itself ignores a PATH exported here.
IN_VENV := PATH="$(CURDIR)/.venv/bin:$$PATH"

# The quick tests that meet the libraries most.
ON_LOWEST := tests/tables tests/validation tests/tasks/test_labels.py tests/prepare/test_prepare.py \
	tests/core/test_settings.py tests/core/test_surroundings.py tests/evaluate/test_report.py \
	tests/core/test_threads.py
# A few for each extra, but Delta, which the tests of tables cover. The last is one that xgboost 3.1.0 fails.
ON_LOWEST += tests/pipeline/test_retraining.py::test_a_runs_file_comes_from_a_remote_with_a_relative_path \
	tests/pipeline/test_tuning.py::test_the_search_homes_in_and_names_the_parameter_that_mattered \
	tests/pipeline/test_dask.py::test_a_history_reaches_the_test_and_score_files \
	tests/serve/test_running.py \
	tests/inference/test_export.py::test_onnx_has_standard_operators_and_one_input_for_each_column \
	tests/inference/test_export.py::test_duckdb_scores_a_typed_table_and_keeps_its_rows_and_columns \
	'tests/tasks/test_tasks.py::test_contributions_sum_to_what_is_explained[queue-none-xgboost]'

.PHONY: run test lint pytest test-long test-lowest benchmark

run: .venv/installed
	$(IN_VENV) dvc repro
	@cat metrics/auc.json

# Side by side, since the checks alone would leave a core idle.
test: .venv/installed
	$(MAKE) --jobs 2 --no-print-directory lint pytest

lint: .venv/installed
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports

# More workers than two cores have, since DVC's and Dask's tests often wait. Their processes share the bytecode.
pytest: .venv/installed
	$(IN_VENV) python -m compileall -q catleaf stages
	$(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses 4 --dist loadgroup -m 'not long'

test-long: .venv/installed
	$(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses 4 --dist loadgroup -m long

test-lowest: .venv/installed .venv/lowest/installed
	OMP_NUM_THREADS=1 .venv/lowest/bin/pytest --numprocesses 2 --dist loadgroup $(ON_LOWEST)
	OMP_NUM_THREADS=1 .venv/lowest/bin/pytest tests/core/test_saved_models.py -k 'every_release or round_trip'
	.venv/lowest/bin/python -m tests.across_versions .venv/bin/python

benchmark: .venv/installed
	$(IN_VENV) pip install --quiet --constraint requirements.txt --editable ".[benchmarks]"
	$(IN_VENV) python -m benchmarks.accuracy

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(IN_VENV) pip install --quiet --requirement requirements.txt
	$(IN_VENV) pip install --quiet --no-deps --editable .
	touch $@

.venv/lowest/installed: requirements-lowest.txt requirements.txt
	$(PYTHON) -m venv --clear .venv/lowest
	.venv/lowest/bin/pip install --quiet --requirement requirements-lowest.txt \
		$$(grep -E '^(hypothesis|openpyxl|polars|pytest|pytest-xdist)==' requirements.txt)
	touch $@
