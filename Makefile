# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin
SOURCES = pyproject.toml setup.py $(wildcard src_cpp/* csdr/*.pyx csdr/*.pxd)

.PHONY: demo test lint compare clean
.PRECIOUS: .venv/with-%

demo: .venv/with-plot
	$(BIN)/python examples/pima.py

test: .venv/with-test
	$(BIN)/pytest -q

lint: .venv/with-test
	$(BIN)/pip install -q --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror src_cpp/*

compare: .venv/with-benchmark
	$(BIN)/python benchmarks/compare.py

clean:
	rm -rf .venv .asv build dist output csdr/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=26.2"

.venv/built: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/with-%: .venv/built
	$(BIN)/pip install -q --only-deps ".[$*]"
	touch $@
