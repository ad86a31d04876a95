# Needs Python 3.11 or newer. Everything is installed into .venv, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint docs benchmark constraints clean
.PRECIOUS: $(VENV)/.with-%

demo: $(VENV)/.installed
	$(BIN)/appalens demo

test: $(VENV)/.with-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

benchmark: $(VENV)/.with-benchmark
	$(BIN)/python -m benchmarks

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install --quiet --editable '.[cluster,test,lint,benchmark]'
	build/constraints/bin/python -m pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf $(VENV) build dist appalens-demo

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "appalens needs Python 3.11 or newer; run make PYTHON=...")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	$(BIN)/python -m compileall -q analytics  # as pip does, except for an editable install
	touch $@

$(VENV)/.with-%: $(VENV)/.installed
	$(INSTALL) '.[$*]'
	touch $@
