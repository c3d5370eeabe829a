# 64-bit ARM and Cortex-M under qemu, and 32-bit x86. `.ci/install-cross-tools` installs the tools.

# A Rust with the aarch64 target and the standard library's source: by default conda-forge's, which
# micromamba fetches. docs/platforms.md shows how to use rustup's.
CONDA_RUST = $(DOWNLOADS)/rust-cross-1.94.0
CROSS_RUST ?= $(CONDA_RUST)
# One folder and one environment for all targets, which then share their macros and build scripts.
# RUSTC_BOOTSTRAP is for those that compile the standard library.
CROSS_CARGO = $(call absolute,build/cross-cargo)
CROSS_ENV = PATH=$(call absolute,$(CROSS_RUST)/bin):"$$PATH" RUSTC_BOOTSTRAP=1
CROSS_FLAGS = $(CMAKE_FLAGS) -DETBRIDGE_CARGO=$(call absolute,$(CROSS_RUST)/bin/cargo) \
  -DETBRIDGE_CARGO_TARGET_DIR=$(CROSS_CARGO)

ARM_TARGET = aarch64-unknown-linux-gnu
ARM_BUILD = build/aarch64
# `--lib` leaves out the sweeps over shapes, which are slow under emulation.
ARM_RUST_TESTS ?= $(if $(QUICK),--lib,--tests)
ARM_CPP_TESTS = $(or $(FILTER),$(if $(QUICK),reference. memory. direct. models. registry. threads.))
QEMU = qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu
# The names of Rust's newer mangling tell the instances of a generic function apart.
ARM_ENV = $(CROSS_ENV) RUSTFLAGS=-Csymbol-mangling-version=v0
ARM_WHEEL = manylinux_2_28_aarch64
ARM_EXECUTORCH = $(DOWNLOADS)/executorch-$(EXECUTORCH_VERSION)-$(ARM_WHEEL)/executorch
ARM_MAKE = $(ARM_ENV) $(MAKE) --no-print-directory \
  WHEEL_PLATFORM=$(ARM_WHEEL) BUILD=$(ARM_BUILD) RUNNER="$(QEMU)" \
  CMAKE_FLAGS="$(CROSS_FLAGS) -DETBRIDGE_TRAP_UNDEFINED=ON \
  --toolchain $(call absolute,dev/toolchains/aarch64-linux-gnu.cmake)"
# Debian's has no model of either Neoverse.
LLVM_VERSION = 22.1.2
CONDA_LLVM = $(DOWNLOADS)/llvm-$(LLVM_VERSION)

CORTEX_M_BUILD = build/cortex-m
CORTEX_M_STACK = 65536
# The operators to build and run, separated by spaces; empty for all.
CORTEX_M_OPERATORS =
# What a quantized model needs around a delegate. Its size and its stack have limits of their own.
PAIR = quantized_decomposed::quantize_per_tensor.out quantized_decomposed::dequantize_per_tensor.out
PAIR_MAKE = $(MAKE) --no-print-directory CORTEX_M_BUILD=build/cortex-m-pair CORTEX_M_STACK=8000 \
  CORTEX_M_OPERATORS="$(PAIR)"
cmake_list = '$(subst $() ,;,$(1))'

# The tests of casts have the sizes that overflow only there.
I686_TESTS = $(if $(QUICK),--features=cast --test=views --test=cast,--features=all-families --tests)

SCRIPTS += dev/check_neon.py dev/estimate_neon.py

.PHONY: test-arm test-arm-rust test-arm-cpp check-neon estimate-neon test-32-bit
.PHONY: cortex-m run-cortex-m test-cortex-m size-cortex-m shared-tools

test-arm: test-arm-rust test-arm-cpp check-neon

arm_cargo_test = $(CROSS_ENV) CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-g++ \
  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="$(1)" \
  cargo test $(WITHOUT_ASSERTIONS) --target $(ARM_TARGET) --target-dir $(CROSS_CARGO) \
  --no-default-features --features std,all-families

# The second CPU has `sdot` and `smmla`.
test-arm-rust: $(CROSS_RUST)
	$(call arm_cargo_test,$(QEMU)) $(ARM_RUST_TESTS) -- $(FILTER)
	$(call arm_cargo_test,$(subst cortex-a53,max,$(QEMU))) --lib -- product::integer simd::dots

test-arm-cpp: $(CROSS_RUST)
	$(ARM_MAKE) test-cpp FILTER="$(ARM_CPP_TESTS)"

check-neon: $(CROSS_RUST)
	$(ARM_MAKE) build-etbridge_tests
	aarch64-linux-gnu-objdump -dC --no-show-raw-insn $(ARM_BUILD)/etbridge_tests \
	  | $(PYTHON) dev/check_neon.py

# Without LTO the library holds machine code, and needs no program around it.
estimate-neon: $(CROSS_RUST) $(CONDA_LLVM)
	$(ARM_MAKE) $(ARM_EXECUTORCH)
	$(ARM_ENV) cargo build --release --config profile.release.lto=false --target $(ARM_TARGET) \
	  --target-dir $(CROSS_CARGO) --no-default-features --features linear
	$(PYTHON) dev/estimate_neon.py $(CONDA_LLVM)/bin/llvm-mca \
	  $(CROSS_CARGO)/$(ARM_TARGET)/release/libetbridge.rlib \
	  $(ARM_EXECUTORCH)/lib/libexecutorch_backend_xnnpack.so

# Fails if the program needs a heap, or anything else from outside that is not named here.
cortex-m: $(CROSS_RUST) $(EXECUTORCH_DIR) $(CMAKE_TOOL) $(NINJA_TOOL)
	@$(CONFIGURE) -S dev/cortex-m -B $(CORTEX_M_BUILD) -DETBRIDGE_CARGO_ARGS=-Zbuild-std=core,alloc \
	  --toolchain $(call absolute,dev/toolchains/cortex-m4.cmake) $(CROSS_FLAGS) \
	  -DETBRIDGE_OPERATORS=$(call cmake_list,$(CORTEX_M_OPERATORS)) >/dev/null
	$(CROSS_ENV) $(CMAKE) --build $(CORTEX_M_BUILD)
	arm-none-eabi-nm -uC $(CORTEX_M_BUILD)/firmware >$(CORTEX_M_BUILD)/undefined
	! grep -Ev ' (executorch::|et_pal_|abort$$|strcmp$$|strlen$$)' $(CORTEX_M_BUILD)/undefined
	arm-none-eabi-size $(CORTEX_M_BUILD)/firmware

# The reference cases, which must give this machine's bits.
run-cortex-m: cortex-m build-etbridge_record
	$(BUILD)/etbridge_record calls $(CORTEX_M_BUILD) $(CORTEX_M_OPERATORS)
	cd $(CORTEX_M_BUILD) && timeout 900 qemu-system-arm -machine mps2-an386 -nodefaults -display none \
	  -semihosting -kernel replay
	$(BUILD)/etbridge_record $(CORTEX_M_STACK) $(CORTEX_M_BUILD) $(CORTEX_M_OPERATORS)

test-cortex-m: run-cortex-m
	$(PAIR_MAKE) run-cortex-m

size-cortex-m:
	$(PAIR_MAKE) cortex-m
	arm-none-eabi-size build/cortex-m-pair/firmware | \
	  awk 'NR == 2 { flash = $$1 + $$2 } END { print flash " bytes of flash"; exit !flash || flash > 100000 }'

# It has no vector instructions of ours, and a `usize` that sizes can overflow.
test-32-bit: $(CROSS_RUST)
	$(CROSS_ENV) RUSTFLAGS=-Ctarget-feature=+crt-static \
	  CARGO_TARGET_I686_UNKNOWN_LINUX_GNU_LINKER=i686-linux-gnu-gcc \
	  cargo test -Zbuild-std -Zbuild-std-features=panic-unwind $(WITHOUT_ASSERTIONS) \
	  --config profile.dev.overflow-checks=true --target i686-unknown-linux-gnu --target-dir $(CROSS_CARGO) \
	  --no-default-features --features std $(I686_TESTS) -- $(FILTER)

# With `downloads`, all that CI's lanes would race to fetch.
shared-tools: $(CROSS_RUST) $(RUFF_TOOL) $(MYPY_TOOL)

$(CONDA_RUST):
	micromamba create --quiet --yes --prefix $(call absolute,$@) --channel conda-forge --no-deps \
	  $(addsuffix =1.94.0,rust rust-src rust-std-x86_64-unknown-linux-gnu rust-std-$(ARM_TARGET))

$(CONDA_LLVM):
	micromamba create --quiet --yes --prefix $(call absolute,$@) --channel conda-forge \
	  llvm-tools=$(LLVM_VERSION)
