# `make demo`, `make test`, `make bench` and `make lint`. Each fetches what it needs with pip, into
# build/. docs/testing.md explains the targets and the variables.

PYTHON ?= python3
CARGO ?= cargo
EXECUTORCH_VERSION ?= 1.6.0
# A wheel platform such as manylinux_2_28_aarch64; empty for this machine's.
WHEEL_PLATFORM ?=
DOWNLOADS ?= build/downloads
# One of sse2, avx2 and avx512, for a build that has only that level.
SIMD ?=
BUILD ?= build/$(FLAVOR)$(addprefix -,$(SIMD))
CMAKE_FLAGS ?=
# If set, as in CI, the targets leave out their slow sweeps.
QUICK ?=

FLAVOR = executorch-$(EXECUTORCH_VERSION)$(addprefix -,$(WHEEL_PLATFORM))
EXECUTORCH_DIR = $(DOWNLOADS)/$(FLAVOR)/executorch
unexport EXECUTORCH_DIR
CARGO_FEATURES = executorch,portable,ndarray,rayon

# The checkout's path may have a space, which a target's name cannot. So paths stay relative, and a
# command that needs a whole one gets it from this.
absolute = '$(abspath $(1))'
WITH_RUNTIME = EXECUTORCH_DIR=$(call absolute,$(EXECUTORCH_DIR))

# A tool is a pinned PyPI package in a folder of its own. Name it as a prerequisite to fetch it.
TOOLS = $(DOWNLOADS)/tools
CMAKE_TOOL = $(TOOLS)/cmake@4.5.1
NINJA_TOOL = $(TOOLS)/ninja@1.13.2
CLANG_FORMAT_TOOL = $(TOOLS)/clang-format@23.1.5
RUFF_TOOL = $(TOOLS)/ruff@0.17.8
MYPY_TOOL = $(TOOLS)/mypy@2.5.0
CMAKE = $(CMAKE_TOOL)/cmake/data/bin/cmake
NINJA = $(NINJA_TOOL)/bin/ninja
CLANG_FORMAT = $(CLANG_FORMAT_TOOL)/clang_format/data/bin/clang-format
RUFF = $(RUFF_TOOL)/bin/ruff
MYPY = PYTHONPATH=$(MYPY_TOOL) $(PYTHON) -m mypy
CONFIGURE = $(CMAKE) -G Ninja -DCMAKE_MAKE_PROGRAM=$(call absolute,$(NINJA)) \
  -DCMAKE_BUILD_TYPE=Release -Dexecutorch_DIR=$(call absolute,$(EXECUTORCH_DIR)/share/cmake)

CPP_FILES = $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.h')
SCRIPTS = $(wildcard benches/*.py tests/reference/*.py examples/demo/*.py)
# A script called math.py would hide Python's own module, so that one is math_ops.py.
GENERATORS = $(filter-out %/casefile.py %/layers.py,\
  $(wildcard tests/reference/$(or $(FAMILY),*).py tests/reference/$(FAMILY)_ops.py))

# Ninja and Cargo use all the cores themselves, and the targets share their build trees.
.NOTPARALLEL:
.PHONY: demo test test-rust test-cpp bench bench-cliffs references models configure downloads
.PHONY: lint lint-rust lint-cpp lint-scripts format clean

demo: build-etbridge_demo
	@$(RUNNER) $(BUILD)/etbridge_demo \
	  $(if $(MODEL)$(CRATE),--model "$${MODEL:-$$CRATE/model.pte}",--stored examples/demo/models)

test: demo test-rust test-cpp

# The tests inside the crate need no runtime, whose table would have every operator compiled again.
test-rust: $(EXECUTORCH_DIR)
	$(CARGO) test --lib --features portable
	$(WITH_RUNTIME) $(CARGO) test --test '*' --features $(CARGO_FEATURES)
	$(WITH_RUNTIME) $(CARGO) test --doc --features $(CARGO_FEATURES)

test-cpp: build-etbridge_tests
	$(RUNNER) $(BUILD)/etbridge_tests $(FILTER)

bench: build-etbridge_bench
	PYTHONPATH=tests/reference $(PYTHON) benches/run.py $(BUILD) $(FILTER) \
	  $(addprefix --threads=,$(THREADS)) $(addprefix --chart=,$(CHART))

bench-cliffs: build-etbridge_cliffs
	$(BUILD)/etbridge_cliffs $(or $(SEED),1) $(or $(CALLS),1000) $(FILTER)

references:
	set -e; for script in $(GENERATORS); do $(PYTHON) $$script; done

models:
	PYTHONPATH=python:tests/reference $(PYTHON) examples/demo/export.py $(FILTER)

lint: lint-rust lint-cpp lint-scripts

lint-rust: $(EXECUTORCH_DIR)
	$(CARGO) fmt --all --manifest-path dev/Cargo.toml --check
	$(CARGO) clippy --all-targets -- -D warnings
	$(CARGO) clippy --no-default-features --features all-families -- -D warnings
	$(WITH_RUNTIME) $(CARGO) clippy --all-targets --features $(CARGO_FEATURES) \
	  -- -D warnings

lint-cpp: $(CLANG_FORMAT_TOOL)
	@$(CLANG_FORMAT) --dry-run --Werror $(CPP_FILES)

lint-scripts: $(RUFF_TOOL) $(MYPY_TOOL)
	$(RUFF) format --check
	$(RUFF) check
	$(MYPY) $(SCRIPTS)

format: $(CLANG_FORMAT_TOOL) $(RUFF_TOOL)
	$(CARGO) fmt --all --manifest-path dev/Cargo.toml
	@$(CLANG_FORMAT) -i $(CPP_FILES)
	$(RUFF) format

clean:
	rm -rf build target

# What most targets need, for makes that are to run at once.
downloads: $(EXECUTORCH_DIR) $(CMAKE_TOOL) $(NINJA_TOOL)

configure: downloads
	@$(CONFIGURE) -S dev -B $(BUILD) -DETBRIDGE_CRATE="$$CRATE" \
	  $(addprefix -DETBRIDGE_SIMD=,$(SIMD)) $(CMAKE_FLAGS) >/dev/null

# Builds one target of the CMake project.
build-%: configure
	@$(CMAKE) --build $(BUILD) --target $*

# Installs beside the target and then renames, so that half a download is never taken for a whole.
FETCH = @echo "Fetching $(notdir $(1))" && rm -rf $(1).part && PIP_ROOT_USER_ACTION=ignore \
  $(PYTHON) -m pip install --quiet --disable-pip-version-check \
  --no-compile --only-binary=:all: --target $(1).part $(2) && mv $(1).part $(1)

$(TOOLS)/%:
	$(call FETCH,$@,$(subst @,==,$*))

# Only the wheel's C++ SDK is used, so any Python's wheel serves, and PyTorch is not needed.
$(EXECUTORCH_DIR):
	$(call FETCH,$(@D),--no-deps --python-version 3.11 $(addprefix --platform=,$(WHEEL_PLATFORM)) \
	  executorch==$(EXECUTORCH_VERSION))

-include mk/*.mk
