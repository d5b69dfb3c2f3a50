# Every target sets up what it needs, inside this folder. Only Python 3.11+, git and make are needed.

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
UV := $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python
EVERY_CASE := $(BIN)/pytest -q -n auto -m 'not live'

# uv compiles nothing, so each module is compiled when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: npm-peers other-peers bytecode
.PHONY: try test peers lint test-live test-long test-cluster soak conformance bench docs catalog screenshots samples lock
.PHONY: pins release-samples

try: $(READY)
	@$(BIN)/python -m scripts.try_it

test: $(READY)
	@$(MAKE) --no-print-directory -j5 lint peers bytecode
	$(BIN)/pytest -q -n auto --dist worksteal

peers: npm-peers other-peers

npm-peers: $(READY)
	$(BIN)/python -m scripts.peers pi claude codex rg tmux bwrap
	$(BIN)/python -m scripts.peers mcp-server-everything acpx temporal

other-peers: $(READY)
	$(BIN)/python -m scripts.peers cron libfaketime.so.1 plistutil systemd-analyze chromium zsh fish
	$(BIN)/python -m scripts.peers wheels readelf llvm-objdump ssh sshd
	$(BIN)/python -m bench.trove_sources scrapy

# Or each worker compiles every test for itself. The run that follows reports any error.
bytecode: $(READY)
	@$(BIN)/pytest --collect-only >/dev/null || true

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-live: $(READY)
	$(BIN)/python -m scripts.peers llama-server ollama
	$(BIN)/pytest -m live -v

test-long: peers
	$(BIN)/python -m scripts.peers harbor
	$(BIN)/pytest -q -n auto --dist worksteal -m long
	DEXTER_INSTALLER=pip $(EVERY_CASE) tests/test_install.py
	DEXTER_KILL_ROUNDS=150 DEXTER_CAP_ROUNDS=250 $(EVERY_CASE) tests/test_kill.py tests/guard/test_caps.py
	DEXTER_PI_EXAMPLES=all $(EVERY_CASE) tests/extensions/pi_bridge/test_examples.py
	DEXTER_REWIND_ROUNDS=100 $(EVERY_CASE) tests/rewind/test_rewinding.py
	DEXTER_BUILD_KILLS=100 $(EVERY_CASE) tests/autonomy/test_kills.py
	DEXTER_VORTEX_KILLS=30 $(EVERY_CASE) tests/autonomy/vortex/test_resuming.py

test-cluster: $(READY)
	$(BIN)/python -m scripts.peers temporal
	DEXTER_CLUSTER_TASKS=500 $(BIN)/pytest -q -s tests/swarm/cluster/test_faults.py

soak: $(READY)
	$(BIN)/python -m scripts.peers bwrap
	DEXTER_SOAK_ITEMS=200 $(BIN)/pytest -q -s tests/autonomy/keepalive/test_soak.py

conformance: $(READY)
	$(BIN)/python -m scripts.conformance

bench: $(READY)
	$(BIN)/python -m bench

docs: $(READY)
	$(BIN)/python -m scripts.docs

catalog: $(READY)
	$(BIN)/python -m scripts.catalog
	$(BIN)/python -m scripts.docs

screenshots: $(READY)
	$(BIN)/python -m scripts.peers tmux chromium
	$(BIN)/python -m scripts.screenshots
	$(BIN)/python -m scripts.page_screenshots

samples: $(READY)
	$(BIN)/python -m scripts.document_samples

pins: $(READY)
	$(BIN)/pytest -q tests/release/add_pins.py

# Parcels are compressed with their paths in them, so those must not name the user.
release-samples: $(READY)
	$(BIN)/python -m scripts.peers temporal
	$(BIN)/pytest -q tests/release/take_samples.py --basetemp=/tmp/dexter-samples
	$(BIN)/pytest -q tests/release/test_samples.py

lock: $(READY)
	$(BIN)/uv pip compile pyproject.toml --group dev --all-extras --universal \
		--python-version 3.11 --no-header --no-annotate --quiet -o requirements.lock

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Dexter needs Python 3.11 or later; run make with PYTHON=/path/to/it.")'
	@echo "Installing into .venv ..."
	@$(PYTHON) -m venv .venv
	@$(PIP) -c requirements.lock uv
	@# uv is the faster, but only pip knows of an index that is set in pip.conf.
	@$(UV) -r requirements.lock --editable . || $(PIP) -r requirements.lock --editable .
	@touch $@
