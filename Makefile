# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin
CPP = $(shell find src_cpp -type f)
SOURCES = pyproject.toml setup.py $(CPP) $(wildcard csdr/_native/*.pyx csdr/_native/*.pxd)

.PHONY: demo test lint compare clean
.PRECIOUS: .venv/with-%

demo: .venv/with-plot
	$(BIN)/python examples/pima.py

test: .venv/with-test
	$(BIN)/pip install -q --group examples
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/with-test
	$(BIN)/pip install -q --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)

compare: .venv/with-benchmark
	$(BIN)/python benchmarks/compare.py

clean:
	rm -rf .venv .asv build dist output csdr/_native/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=26.2"

.venv/built: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/with-%: .venv/built
	$(BIN)/pip install -q --only-deps ".[$*]"
	touch $@
