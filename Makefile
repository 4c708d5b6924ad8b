# Each target first builds the project, in place, with an environment in .venv.
PYTHON ?= python3
SOURCES = pyproject.toml setup.py $(wildcard src/*.* src/*/*)

.PHONY: demo test lint quick differential bench

demo: .venv/built-plain
	.venv/bin/python -m perceptron

test: .venv/built-dev
	.venv/bin/python -m pytest -n auto

lint: .venv/built-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	PATH=.venv/bin cython-lint src/*.p* src/*/*.px?
	.venv/bin/mypy

# While you work: rebuild one dispatch target, and test the update rule on it.
ISA ?= baseline
quick: | .venv/built-dev
	PERCEPTRON_BUILD_ONLY=$(ISA) .venv/bin/python setup.py --quiet build_ext --inplace
	.venv/bin/python -m pytest -n auto -k $(ISA) tests/tutorial/test_tutorials.py tests/backend/test_ties.py

# The differential test, for as many sequences as SEQUENCES says.
SEQUENCES ?= 30000
FIRST_SEED ?= 0
differential: .venv/built-dev
	.venv/bin/python -m pytest -s -o faulthandler_timeout=0 tests/backend/test_differential.py \
		--sequences=$(SEQUENCES) --first-seed=$(FIRST_SEED)

bench: .venv/built-bench
	.venv/bin/python -m pytest benchmarks

.venv/built-%: $(SOURCES) | .venv
	.venv/bin/python -m pip install --quiet --editable ".$(filter-out [plain],[$*])"
	touch $@

.venv:
	$(PYTHON) -m venv .venv
