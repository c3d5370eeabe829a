# What users do with etbridge: write operators, install it, and build it for other runtimes and sizes.

CTEST = $(dir $(CMAKE))ctest
# The cargo folder of dev/CMakeLists.txt, so that what all builds depend on is compiled once.
SHARED_CARGO = $(call absolute,$(BUILD)/etbridge-cargo)
FAMILIES = $(shell sed -n '/^all-families = /,/]/p' Cargo.toml | grep -o '"[a-z0-9_]*"' | tr -d '"')
USER_CRATES = examples/operator tests/operators
SELECTIONS = none none,no-std pair pair,std pair,avx2 mobilenet,avx2 mobilenet,avx512 $(FAMILIES) all all,avx2
USER_NEEDS = $(EXECUTORCH_DIR) $(CMAKE_TOOL) $(NINJA_TOOL)
USER_TOOLS = PATH=$(call absolute,$(dir $(CMAKE))):$(call absolute,$(dir $(NINJA))):"$$PATH" \
  CMAKE_GENERATOR=Ninja EXECUTORCH_SDK=$(call absolute,$(EXECUTORCH_DIR)) SHARED_CARGO=$(SHARED_CARGO) \
  FAMILIES='$(FAMILIES)' PAIR=$(call cmake_list,$(PAIR))

SCRIPTS += examples/operator/export_model.py examples/classifier/export_classifier.py

.PHONY: test-operators lint-operators test-install test-rust-host test-versions test-nested
.PHONY: test-size sizes

test: test-operators
lint-rust: lint-operators

test-operators: $(USER_NEEDS)
	@$(CONFIGURE) -S tests/operators -B $(BUILD)/operators \
	  -DETBRIDGE_CARGO_TARGET_DIR=$(SHARED_CARGO) $(CMAKE_FLAGS) >/dev/null
	@$(CMAKE) --build $(BUILD)/operators
	$(CTEST) --test-dir $(BUILD)/operators --output-on-failure --no-tests=error $(addprefix -R ,$(FILTER))
	set -e; for crate in $(USER_CRATES); do \
	  env -u EXECUTORCH_DIR $(CARGO) test --manifest-path $$crate/Cargo.toml --locked --target-dir target; \
	done

lint-operators:
	$(CARGO) fmt --manifest-path examples/operator/Cargo.toml --check
	set -e; for crate in $(USER_CRATES); do \
	  $(CARGO) clippy --manifest-path $$crate/Cargo.toml --locked --all-targets --target-dir target -- -D warnings; \
	done

# For the tests that are about getting the code and linking it, and not its speed.
UNOPTIMISED = CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off \
  CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 CARGO_PROFILE_DEV_OPT_LEVEL=0
test-install test-versions: SHARED_CARGO := $(SHARED_CARGO)/install

test-install: $(USER_NEEDS)
	$(UNOPTIMISED) $(USER_TOOLS) tests/install/run.sh $(FILTER)

# Through the crate `executorch`, which is for the oldest runtime that we serve, and needs libclang.
test-rust-host:
	$(MAKE) run-rust-host EXECUTORCH_VERSION=1.5.1

run-rust-host: $(EXECUTORCH_DIR)
	$(WITH_RUNTIME) EXECUTORCH_RS_LINK=0 $(CARGO) run --target-dir build/rust-host \
	  --manifest-path tests/install/rust_host/Cargo.toml examples/demo/models/casts.pte

# Wheels that are too old: the last with no C++ runtime, and the one that has it but is not served.
test-versions: refuses-1.4.1 refuses-1.5.0
	$(UNOPTIMISED) $(MAKE) demo test-nested EXECUTORCH_VERSION=1.5.1 BUILD=$(BUILD)/oldest \
	  CMAKE_FLAGS="$(CMAKE_FLAGS) -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DETBRIDGE_CARGO_TARGET_DIR=$(SHARED_CARGO)"

test-nested: build-etbridge_nested
	$(RUNNER) $(BUILD)/etbridge_nested

refuses-%:
	@$(MAKE) configure EXECUTORCH_VERSION=$* BUILD=$(BUILD)/$@ 2>&1 | \
	  grep 'etbridge needs ExecuTorch 1.5.1 or later'

test-size: $(USER_NEEDS) size-cortex-m
	@$(USER_TOOLS) tests/size/measure.sh $(BUILD)/size all pair mobilenet,avx2 $(if $(QUICK),,mobilenet,avx512)

sizes: $(USER_NEEDS)
	@$(USER_TOOLS) tests/size/measure.sh $(BUILD)/size $(or $(FILTER),$(SELECTIONS))
