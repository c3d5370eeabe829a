# The targets that need PyTorch. They install it, some 6 GB, into build/python/venv, unless
# TORCH_PYTHON names an interpreter that has it with ExecuTorch and torchao.

PYTHON_BUILD = build/python
TORCH_PYTHON ?= $(PYTHON_BUILD)/venv/bin/python
PYTEST_TOOL = $(TOOLS)/pytest@9.2.0
XDIST_TOOL = $(TOOLS)/pytest-xdist@3.9.0

# The stamp is a prerequisite only while the interpreter is ours.
TORCH_READY = $(if $(filter $(PYTHON_BUILD)/venv/%,$(TORCH_PYTHON)),$(PYTHON_BUILD)/venv/ready)

.PHONY: test-python lint-python install-python

# The tests see the package as a user does: installed, and compiling the sources that it carries.
# A second worker lowers models while the first compiles. The C++ tests have the optimised kernels.
test-python: lint-python install-python $(PYTEST_TOOL) $(XDIST_TOOL) $(CMAKE_TOOL)
	PATH=$(call absolute,$(dir $(CMAKE))):"$$PATH" \
	  CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_LTO=off \
	  PYTHONPATH=$(call absolute,$(PYTHON_BUILD)/site):$(call absolute,$(PYTEST_TOOL)):$(call absolute,$(XDIST_TOOL)) \
	  XDG_CACHE_HOME=$(call absolute,$(PYTHON_BUILD)/cache) $(TORCH_PYTHON) -m pytest python/tests \
	  --numprocesses=2 --dist=loadfile $(if $(FILTER),-k '$(FILTER)')

lint-python: $(TORCH_READY) $(RUFF_TOOL) $(MYPY_TOOL)
	$(RUFF) format --check python examples/models
	$(RUFF) check python examples/models
	$(MYPY) --config-file python/pyproject.toml --python-executable $(TORCH_PYTHON) \
	  --cache-dir $(PYTHON_BUILD)/mypy python/etbridge examples/models/*.py

install-python: $(TORCH_READY)
	rm -rf $(PYTHON_BUILD)/site
	$(TORCH_PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps \
	  --target $(PYTHON_BUILD)/site ./python

$(PYTHON_BUILD)/venv/ready: python/pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile ./python
	touch $@
