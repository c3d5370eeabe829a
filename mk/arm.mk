# 64-bit ARM under qemu, and Cortex-M. `.ci/install-cross-tools` installs the C++ compilers and qemu.

# A Rust with the aarch64 target and the standard library's source: by default conda-forge's, which
# micromamba fetches. docs/platforms.md shows how to use rustup's.
CONDA_RUST = $(DOWNLOADS)/rust-cross-1.94.0
CROSS_RUST ?= $(CONDA_RUST)
CROSS_ENV = PATH=$(call absolute,$(CROSS_RUST)/bin):"$$PATH"
CROSS_FLAGS = $(CMAKE_FLAGS) -DETBRIDGE_CARGO=$(call absolute,$(CROSS_RUST)/bin/cargo)

ARM_TARGET = aarch64-unknown-linux-gnu
ARM_BUILD = build/aarch64
QEMU = qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu
# The names of Rust's newer mangling tell the instances of a generic function apart.
ARM_MAKE = $(CROSS_ENV) RUSTFLAGS=-Csymbol-mangling-version=v0 $(MAKE) --no-print-directory \
  WHEEL_PLATFORM=manylinux_2_28_aarch64 BUILD=$(ARM_BUILD) RUNNER="$(QEMU)" \
  CMAKE_FLAGS="$(CROSS_FLAGS) --toolchain $(call absolute,dev/toolchains/aarch64-linux-gnu.cmake)"

CORTEX_M_BUILD = build/cortex-m

SCRIPTS += dev/check_neon.py

.PHONY: test-arm test-arm-rust test-arm-cpp check-neon cortex-m

test-arm: test-arm-rust test-arm-cpp check-neon

test-arm-rust: $(CROSS_RUST)
	$(CROSS_ENV) CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-g++ \
	  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="$(QEMU)" \
	  cargo test $(QUICK_BUILD) --test '*' --target $(ARM_TARGET) --target-dir $(ARM_BUILD)/rust \
	  --no-default-features --features std,all-families -- $(FILTER)

test-arm-cpp: $(CROSS_RUST)
	$(ARM_MAKE) test-cpp

check-neon: $(CROSS_RUST)
	$(ARM_MAKE) build-etbridge_tests
	aarch64-linux-gnu-objdump -dC --no-show-raw-insn $(ARM_BUILD)/etbridge_tests \
	  | $(PYTHON) dev/check_neon.py

# Fails if the program needs a heap, or anything else from outside that is not named here.
cortex-m: $(CROSS_RUST) $(EXECUTORCH_DIR) $(CMAKE_TOOL) $(NINJA_TOOL)
	@$(CONFIGURE) -S dev/cortex-m -B $(CORTEX_M_BUILD) -DETBRIDGE_CARGO_ARGS=-Zbuild-std=core,alloc \
	  --toolchain $(call absolute,dev/toolchains/cortex-m4.cmake) $(CROSS_FLAGS) >/dev/null
	$(CROSS_ENV) RUSTC_BOOTSTRAP=1 $(CMAKE) --build $(CORTEX_M_BUILD)
	arm-none-eabi-nm -uC $(CORTEX_M_BUILD)/firmware >$(CORTEX_M_BUILD)/undefined
	! grep -Ev ' (executorch::|et_pal_|abort$$|strcmp$$|strlen$$)' $(CORTEX_M_BUILD)/undefined
	arm-none-eabi-size $(CORTEX_M_BUILD)/firmware

$(CONDA_RUST):
	micromamba create --quiet --yes --prefix $(call absolute,$@) --channel conda-forge --no-deps \
	  $(addsuffix =1.94.0,rust rust-src rust-std-x86_64-unknown-linux-gnu rust-std-$(ARM_TARGET))
