BIN := .venv/bin
# The user's uv, or else one that python3 installs for this checkout.
LOCAL_UV := .uv/bin/uv
UV := $(if $(shell command -v uv),uv,$(LOCAL_UV))

.PHONY: demo test install

demo: install
	$(BIN)/zoo train experiment=chemistry/demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
		--no-loadscope-reorder

install: .venv/installed

# uv finds the Python that .python-version names, or downloads it.
.venv/installed: pyproject.toml constraints.txt .python-version | $(filter $(LOCAL_UV),$(UV))
	@$(UV) venv --allow-existing .venv || { \
		echo "Python $$(cat .python-version) was not found, and uv could not download it." \
			"Install it, put python$$(cat .python-version) on PATH, and run make again." >&2; \
		exit 1; }
	$(UV) pip install --python .venv --constraint constraints.txt --editable '.[dev]' pip
	touch $@

# Outside the checkout, since pyenv's python3 fails where .python-version names a version it lacks.
$(LOCAL_UV):
	@(cd / && python3 -m pip install --quiet --upgrade --target "$(CURDIR)/.uv" uv) || { \
		echo "uv was not found, and python3 could not install it with pip." \
			"Install uv (https://docs.astral.sh/uv/), and run make again." >&2; \
		exit 1; }
