"""Keeps an export, which takes minutes, until one of its sources changes."""

from pathlib import Path

HERE = Path(__file__).parent
PACKAGE = sorted((HERE.parents[1] / "python/etbridge").rglob("*.py"))


def is_stale(path: Path, *sources: Path) -> bool:
    return not path.exists() or any(each.stat().st_mtime > path.stat().st_mtime for each in sources)
