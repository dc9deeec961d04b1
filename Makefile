# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
BENCH ?= $(filter-out harness,$(basename $(notdir $(sort $(wildcard benchmarks/*.py)))))

.PHONY: demo test lint docs test-qgis test-windows bench notebooks

demo: $(BIN)/geossf
	$(BIN)/geossf run sample_rasters/analysis.toml --out demo

test: .venv/dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

notebooks: .venv/dev
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

test-qgis: .venv/dev
	bash tests/qgis/run.sh $(BIN)/python

# Needs wine, micromamba, uv and mingw: see docs/architecture.md.
test-windows:
	bash tests/windows/run.sh $(TESTS)

# Needs R with survival, glmmTMB and terra: see docs/performance.md.
bench: .venv/dev
	$(BIN)/pip install -q -e '.[bench]'
	for script in $(BENCH); do \
		echo "== $$script"; $(BIN)/python benchmarks/$$script.py || exit 1; \
	done

$(BIN)/geossf: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: $(BIN)/geossf
	$(BIN)/pip install -q -e '.[dev]'
	touch $(BIN)/geossf $@
