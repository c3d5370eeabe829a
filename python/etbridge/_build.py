"""Compiles the kernels, whose sources the package carries, once for each machine."""

import hashlib
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import executorch

_SOURCES = Path(__file__).parent / "native"
_LIBRARY = "etbridge_python.so"


def native_library() -> Path:
    """The shared library, from the user's cache, where it is built if it is missing."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "etbridge"
    library = cache / f"{_fingerprint()}.so"
    if not library.exists():
        cmake = _find_tools()
        cache.mkdir(parents=True, exist_ok=True)
        print(f"etbridge: compiling the kernels into {cache}, once", file=sys.stderr)
        # A folder of its own and a rename: builds that race or are interrupted do no harm.
        with tempfile.TemporaryDirectory(dir=cache) as build:
            prefixes = ";".join(executorch.__path__)
            options = ["-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_PREFIX_PATH={prefixes}"]
            _run(cmake, "-S", str(_SOURCES), "-B", build, *options)
            _run(cmake, "--build", build)
            Path(build, _LIBRARY).replace(library)
    return library


def _fingerprint() -> str:
    """Changes with all that the library depends on. ExecuTorch has no stable ABI."""
    runtime = importlib.metadata.version("executorch")
    digest = hashlib.sha256(f"{runtime} {platform.system()} {platform.machine()}".encode())
    for path in sorted(_SOURCES.rglob("*")):
        if path.is_file():
            digest.update(bytes(path.relative_to(_SOURCES)) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def _find_tools() -> str:
    """Returns CMake, which pip may have put in an environment that is not activated."""
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or shutil.which("cmake")
    if shutil.which("cargo") is None:
        raise RuntimeError("compiling etbridge's kernels needs cargo: see https://rustup.rs")
    if cmake is None:
        raise RuntimeError("compiling etbridge's kernels needs CMake: pip install cmake")
    return cmake


def _run(*command: str) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"compiling etbridge's kernels failed:\n{done.stdout}")
