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

_SOURCES = Path(__file__).parents[1] / "native"
_LIBRARY = "etbridge_python.so"


def native_library() -> Path:
    """The shared library: a platform wheel's own, or one that is built in the user's cache."""
    runtime = importlib.metadata.version("executorch").partition("+")[0]
    if (library := Path(__file__).with_name(f"kernels-{runtime}.so")).exists():
        return library
    library = _cache() / f"{_fingerprint()}.so"
    if not library.exists():
        cmake = _find_tools()
        library.parent.mkdir(parents=True, exist_ok=True)
        print(f"etbridge: compiling the kernels into {library.parent}, once", file=sys.stderr)
        # A folder of its own and a rename: builds that race or are interrupted do no harm.
        with tempfile.TemporaryDirectory(dir=library.parent) as build:
            _build(cmake, Path(build)).replace(library)
    return library


def crate_library(crate: Path) -> Path:
    """The shared library of a user's crate, brought up to date in a build that is kept."""
    import fcntl  # Windows lacks it, and can still export.

    manifest = (crate if crate.name == "Cargo.toml" else crate / "Cargo.toml").resolve()
    if not manifest.is_file():
        raise FileNotFoundError(f"crate: expected a Cargo.toml or its folder, found {crate}")
    cmake = _find_tools()
    # CMake ties a build to the places of its sources.
    places = f"{manifest} {_SOURCES} {executorch.__path__}"
    build = _cache() / f"{_fingerprint()}-{_digest(os.fsencode(places))}"
    if not build.exists():
        print(f"etbridge: compiling {manifest.parent} into {build}", file=sys.stderr)
        build.mkdir(parents=True, exist_ok=True)
    with open(build / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        built = _build(cmake, build, f"-DUSERS_MANIFEST={manifest}")
        # A process loads each path only once, so each version of the library has its own.
        library = build / f"version-{_digest(built.read_bytes())}.so"
        if not library.exists():
            for outdated in build.glob("version-*.so"):
                outdated.unlink()
            Path(shutil.copy(built, build / "partial")).replace(library)
    return library


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "etbridge"


def _build(cmake: str, build: Path, *options: str) -> Path:
    prefixes = ";".join(executorch.__path__)
    options += ("-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_PREFIX_PATH={prefixes}")
    _run(cmake, "-S", str(_SOURCES), "-B", str(build), *options)
    _run(cmake, "--build", str(build))
    return build / _LIBRARY


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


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
