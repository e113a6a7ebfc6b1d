PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: install demo test validate lint

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/priorzoo demo --out demo

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses 2

validate: $(READY)
	$(BIN)/pytest --quiet -m validate

# mypy cannot follow the folder mapping of an editable install, so it reads a copy laid out as the package.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -Rp interface build/typed/priorzoo
	cp -Rp inputs models inference diagnostics studies build/typed/priorzoo
	$(BIN)/mypy build/typed/priorzoo
