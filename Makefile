PYTHON ?= python3
BIN := .venv/bin
PACKAGES := cli client common server simulations
BENCHMARKS ?= speed encoders dated commands serving large_file federation deployed generated alerts scale_of_encodings

.PHONY: demo test lint bench proto

demo: .venv/core.stamp
	$(BIN)/fedenc simulate --seed 1 --out demo

test: .venv/test.stamp
	$(BIN)/python -m pytest -n auto --maxprocesses 4 $(if $(SLOW),,-m 'not slow')

# mypy finds `fedenc.common` and the rest through links, because the folders stand at the top.
lint: .venv/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typecheck/fedenc
	for package in $(PACKAGES); do ln -sfn ../../$$package .typecheck/fedenc/$$package; done
	$(BIN)/mypy -p fedenc
	$(BIN)/lint-imports

bench: .venv/bench.stamp
	for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python benchmarks/$$name.py || exit; done

proto: .venv/test.stamp
	cd client/serving && ../../$(BIN)/python -m grpc_tools.protoc -I. --descriptor_set_out=scoring.binpb scoring.proto

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "fedenc needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/%.stamp: pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv; the first time takes about a minute."
	$(BIN)/pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	@touch $@
