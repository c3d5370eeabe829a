# Android and iOS, as far as Linux can show. docs/platforms.md says what that leaves untried.

TIMER_BUILD = build/timer$(addprefix -,$(WHEEL_PLATFORM))
PHONE_TARGETS = aarch64-linux-android aarch64-apple-ios
PHONE_FEATURES = std,all-families

.PHONY: timer timer-arm test-phones compile-for-phones

timer: downloads
	@$(CONFIGURE) -S mobile -B $(TIMER_BUILD) $(CMAKE_FLAGS) >/dev/null
	@$(CMAKE) --build $(TIMER_BUILD)
	@echo $(TIMER_BUILD)/etbridge_time

timer-arm: $(CROSS_RUST)
	$(CROSS_ENV) $(MAKE) --no-print-directory timer WHEEL_PLATFORM=$(ARM_WHEEL) \
	  CMAKE_FLAGS="$(CROSS_FLAGS) --toolchain $(call absolute,dev/toolchains/aarch64-linux-gnu.cmake)"

test-phones: compile-for-phones
	$(MAKE) --no-print-directory test-install FILTER="android apple"

# A Rust library needs no linker, and so no SDK.
compile-for-phones: $(CROSS_RUST)
	$(CROSS_ENV) cargo build -Zbuild-std $(addprefix --target=,$(PHONE_TARGETS)) \
	  --config profile.dev.opt-level=0 --config profile.dev.debug=false --target-dir $(CROSS_CARGO) \
	  --no-default-features --features $(PHONE_FEATURES)
