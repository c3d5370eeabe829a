"""Makes a platform wheel of the kernels that `make wheel` has compiled. Other builds are pure."""

import os
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if library := os.environ.get("ETBRIDGE_WHEEL_LIBRARY"):
            # ExecuTorch has no stable ABI, so the library serves one version.
            runtime = os.environ["ETBRIDGE_WHEEL_EXECUTORCH"]
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][library] = f"etbridge/runtime/kernels-{runtime}.so"
            build_data["dependencies"].append(f"executorch=={runtime}")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
