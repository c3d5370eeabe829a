# Sanitizers and fuzzing, on x86-64 Linux. docs/testing.md says what each target shows.

# RUSTC_BOOTSTRAP lets stable Rust, which ships the sanitizer's runtime, take the nightly flag. The
# C++ that cargo builds is instrumented too; it traps on undefined behaviour, which needs no runtime.
SANITIZED_BUILD = $(call absolute,build/sanitized)
SANITIZED_ENV = RUSTC_BOOTSTRAP=1 $(WITH_RUNTIME) \
  CXXFLAGS="-fsanitize=address,undefined -fsanitize-undefined-trap-on-error"
# A test asks for more memory than there is, and expects an error. Checks that are calls leave less
# code to compile.
SANITIZED_TEST = $(SANITIZED_ENV) ASAN_OPTIONS=allocator_may_return_null=1 \
  RUSTFLAGS="-Zsanitizer=address -Cllvm-args=-asan-instrumentation-with-call-threshold=0" $(CARGO) test \
  --target x86_64-unknown-linux-gnu --target-dir $(SANITIZED_BUILD)
# `make test` has the debug assertions, and they are most of the code to compile.
WITHOUT_ASSERTIONS = --config profile.dev.debug-assertions=false --config profile.dev.incremental=false
QUICK_TO_SANITIZE = $(WITHOUT_ASSERTIONS) --config "profile.dev.opt-level='s'"
FUZZ = --manifest-path fuzz/Cargo.toml
FUZZ_SECONDS ?= 1200
CARGO_FUZZ_TOOL = $(TOOLS)/cargo-fuzz@0.13.2

.PHONY: check-avx512 test-asan test-asan-core test-ubsan test-fuzz fuzz
.PHONY: test-huge bench-scaling

test-asan: test-asan-core
	$(SANITIZED_TEST) $(QUICK_TO_SANITIZE) --tests --features ndarray,rayon

# What Rust's callers reach and `test-fuzz`, which has every kernel, does not. With the same features,
# the mixed tests take the fuzzer's build of the library.
test-asan-core: $(EXECUTORCH_DIR)
	$(SANITIZED_TEST) $(WITHOUT_ASSERTIONS) --config profile.dev.opt-level=0 --test views --test driver \
	  --no-default-features --features ndarray,rayon
	$(SANITIZED_TEST) $(QUICK_TO_SANITIZE) $(MIXED) --lib --features etbridge/default

test-ubsan:
	$(MAKE) --no-print-directory test-cpp BUILD=build/ubsan CMAKE_FLAGS="$(CMAKE_FLAGS) \
	  -DCMAKE_CXX_FLAGS='-fsanitize=undefined -fno-sanitize-recover=all'"

# Whatever the CPU. src/simd/avx512.rs says why none may have a mask, but the one that sets all bits.
check-avx512: build-etbridge_demo
	objdump -d $(BUILD)/etbridge_demo | grep vpternlog >$(BUILD)/ternary-logic
	! grep -v '$$0xff,' $(BUILD)/ternary-logic | grep '{%k'

test-fuzz: $(EXECUTORCH_DIR)
	$(SANITIZED_TEST) $(FUZZ) --lib --no-default-features \
	  $(if $(QUICK),$(QUICK_TO_SANITIZE),--config profile.dev.opt-level=2 --features portable)

fuzz: $(EXECUTORCH_DIR) $(CARGO_FUZZ_TOOL)
	$(SANITIZED_ENV) CARGO_PROFILE_DEV_OPT_LEVEL=2 $(CARGO_FUZZ_TOOL)/bin/cargo-fuzz run boxed --dev \
	  --no-trace-compares --target-dir build/fuzz $(INPUT) \
	  -- -max_total_time=$(FUZZ_SECONDS) -max_len=256 -len_control=0 -timeout=30

test-huge: build-etbridge_huge
	$(RUNNER) $(BUILD)/etbridge_huge $(FILTER)

bench-scaling: build-etbridge_scaling
	$(BUILD)/etbridge_scaling

$(CARGO_FUZZ_TOOL):
	$(CARGO) install --debug --locked --root $@ $(notdir $@)
