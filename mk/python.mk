# The targets that need PyTorch. They install it, some 6 GB, into build/python/venv, unless
# TORCH_PYTHON names an interpreter that has it with ExecuTorch, torchao and transformers, and for
# the benchmarks with PEERS.

PYTHON_BUILD = build/python
MODELS_BUILD = build/models
TORCH_PYTHON ?= $(PYTHON_BUILD)/venv/bin/python
PYTEST_TOOL = $(TOOLS)/pytest@9.2.0
WHEEL_BUILD = build/wheel
TRANSFORMERS = transformers==5.27.1
# The last is compiled for this CPU, which takes some minutes.
PEERS = onnxruntime==1.32.0 onnxscript==0.7.2 gguf==0.19.0 llama-cpp-python==0.3.36
# Its one other dependency reports on its use.
OPENVINO = --no-deps openvino==2026.4.1
# Without it, each process that imports ExecuTorch parses a large YAML file in Python.
FAST_YAML = ruamel.yaml.clib==0.2.15
# A test exports its `nms`.
TORCHVISION = torchvision==0.29.2

# A stamp is a prerequisite only while the interpreter is ours.
TORCH_READY = $(if $(filter $(PYTHON_BUILD)/venv/%,$(TORCH_PYTHON)),$(PYTHON_BUILD)/venv/ready)
PEERS_READY = $(TORCH_READY:ready=peers-ready)

.PHONY: test-python test-xnnpack lint-python install-python bench-models bench-chat model-programs
.PHONY: wheel test-wheel

# The tests see the package as a user does: installed, and compiling the sources that it carries.
# Its builds share their dependencies, and its processes their bytecode. The C++ tests have the
# optimised kernels.
AS_INSTALLED = PATH=$(call absolute,$(dir $(CMAKE))):"$$PATH" \
  $(UNOPTIMISED) \
  CARGO_BUILD_BUILD_DIR=$(call absolute,$(PYTHON_BUILD)/cargo) \
  PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(call absolute,$(PYTHON_BUILD)/bytecode) \
  PYTHONPATH=$(call absolute,$(PYTHON_BUILD)/site):$(call absolute,$(PYTEST_TOOL)) \
  XDG_CACHE_HOME=$(call absolute,$(PYTHON_BUILD)/cache) $(TORCH_PYTHON)

test-python: lint-python install-python $(PYTEST_TOOL) $(CMAKE_TOOL)
	$(AS_INSTALLED) -m pytest python/tests $(if $(FILTER),-k '$(FILTER)')

.PHONY: test-suite
test-suite: install-python $(PYTEST_TOOL) $(CMAKE_TOOL)
	$(AS_INSTALLED) python/tests/backend_suite.py $(FILTER) $(addprefix --every=,$(EVERY))

test-xnnpack:
	XNNPACK_SEED=$(or $(SEED),1) $(MAKE) test-python FILTER=xnnpack_sweep

lint-python: $(TORCH_READY) $(RUFF_TOOL) $(MYPY_TOOL)
	$(RUFF) format --check python examples/models
	$(RUFF) check python examples/models
	$(MYPY) --config-file python/pyproject.toml --python-executable $(TORCH_PYTHON) \
	  --cache-dir $(PYTHON_BUILD)/mypy python/etbridge examples/models/*.py

bench-models: model-programs $(PEERS_READY)
	PYTHONPATH=python $(TORCH_PYTHON) examples/models/bench.py $(MODELS_BUILD)/run \
	  $(MODELS_BUILD)/exports $(FILTER) --chart $(or $(CHART),$(MODELS_BUILD)/models.svg)

bench-chat: model-programs $(PEERS_READY)
	PYTHONPATH=python $(TORCH_PYTHON) examples/models/bench_chat.py $(MODELS_BUILD)/generate \
	  $(MODELS_BUILD)/exports/chat

model-programs: downloads
	@$(CONFIGURE) -S examples/models -B $(MODELS_BUILD) $(CMAKE_FLAGS) >/dev/null
	@$(CMAKE) --build $(MODELS_BUILD)

# The library finds ExecuTorch's own loaded already, so it needs no path to them.
wheel: downloads
	@$(CONFIGURE) -S python/etbridge/native -B $(WHEEL_BUILD) -DCRATE=$(call absolute,.) \
	  -DCMAKE_SKIP_RPATH=ON -DCMAKE_MODULE_LINKER_FLAGS=-s $(CMAKE_FLAGS) >/dev/null
	@$(CMAKE) --build $(WHEEL_BUILD)
	rm -rf build/dist
	ETBRIDGE_WHEEL_LIBRARY=$(call absolute,$(WHEEL_BUILD)/etbridge_python.so) \
	  ETBRIDGE_WHEEL_EXECUTORCH=$(EXECUTORCH_VERSION) \
	  $(PYTHON) -m pip wheel --quiet --disable-pip-version-check --no-deps -w build/dist ./python
	@ls build/dist/*.whl

test-wheel: wheel $(TORCH_READY)
	tests/install/wheel.sh build/dist/*.whl $(TORCH_PYTHON)
	tests/install/from_git.sh $(TORCH_PYTHON)

install-python: $(TORCH_READY)
	rm -rf $(PYTHON_BUILD)/site
	$(TORCH_PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps \
	  --target $(PYTHON_BUILD)/site ./python

$(PYTHON_BUILD)/venv/ready: python/pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile ./python $(FAST_YAML) \
	  $(TORCHVISION) $(TRANSFORMERS)
	touch $@

$(PYTHON_BUILD)/venv/peers-ready: $(PYTHON_BUILD)/venv/ready
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile $(PEERS)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile $(OPENVINO)
	touch $@
