# `make demo` and `make test` need only Python 3.11 or newer. PYTHON=/path/to/python picks the one for a new .venv.
PYTHON ?= python3 python3.13 python3.12 python3.11

# $(call prepare,EXTRAS) brings .venv up to date, with the first Python that is new enough.
define prepare
@for python in $(PYTHON); do \
	if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
		exec "$$python" scripts/prepare_venv.py $(1); \
	fi; \
done; \
echo "offbeat needs Python 3.11 or newer, and $(firstword $(PYTHON)) is" \
	"$$(command -v $(firstword $(PYTHON)) >/dev/null && $(firstword $(PYTHON)) -V 2>&1 || echo missing)." \
	"Install one, or name it: make $@ PYTHON=/path/to/python" >&2; \
exit 1
endef

# The tests already fill the cores, and threads in the linear algebra would only fight them.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/python -m pytest -n auto --maxprocesses 4

.PHONY: bench chaos demo install test test-all fuzz lint constraints

demo:
	$(call prepare)
	@exec .venv/bin/python -m offbeat demo

install:
	$(call prepare)
	@echo "offbeat is installed. To put it on this terminal's PATH: . .venv/bin/activate"

test:
	$(call prepare,test)
	$(PYTEST) -m "not heavy"

test-all:
	$(call prepare,--all-extras)
	@test -x .venv/tools/prefix/bin/docker-compose || .venv/bin/python -m offbeat.store.embedded.download \
		conda-forge docker-compose .venv/tools "$(CURDIR)/.venv/tools/prefix"
	@test -x .venv/mailpit/prefix/bin/mailpit || .venv/bin/python -m offbeat.store.embedded.download \
		conda-forge mailpit .venv/mailpit "$(CURDIR)/.venv/mailpit/prefix"
	PATH="$(CURDIR)/.venv/tools/prefix/bin:$(CURDIR)/.venv/mailpit/prefix/bin:$$PATH" $(PYTEST)

# About 45 minutes. BENCH="--only tick restart" picks parts, and BENCH=--help lists them.
bench:
	$(call prepare,test bench)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/python -m benchmarks.scale $(BENCH)

# Longer than the form in test-all, and with a new seed each time. `make fuzz FUZZ_SEED=N` repeats a run.
FUZZ_EFFORT ?= 200
FUZZ_SEED ?= $(shell date +%s)
fuzz:
	$(call prepare,test fuzz)
	FUZZ_EFFORT=$(FUZZ_EFFORT) FUZZ_SEED=$(FUZZ_SEED) .venv/bin/python -m pytest -s tests/fuzz

# It needs root, to mount the disk that it fills. See docs/recovery.md.
chaos:
	$(call prepare,test)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/python -m tests.chaos --faults $(or $(FAULTS),200) --seed $(or $(SEED),1)

lint:
	$(call prepare,--all-extras)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict service
	.venv/bin/lint-imports

# Pins that still fit pyproject.toml are kept. Delete constraints.txt first to take the newest of everything.
constraints:
	$(call prepare,--empty)
	.venv/bin/python -m pip install --quiet uv
	.venv/bin/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt
