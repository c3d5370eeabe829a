# The Rust tests that have C++ of their own, and so a crate of their own.

MIXED = --manifest-path tests/mixed/Cargo.toml
MIXED_CARGO = $(WITH_RUNTIME) CARGO_TARGET_DIR=$(call absolute,target) $(CARGO)

.PHONY: test-mixed lint-mixed

test-rust: test-mixed
lint-rust: lint-mixed

test-mixed: $(EXECUTORCH_DIR)
	$(MIXED_CARGO) test $(MIXED) --lib

lint-mixed: $(EXECUTORCH_DIR)
	$(MIXED_CARGO) clippy $(MIXED) --all-targets -- -D warnings
