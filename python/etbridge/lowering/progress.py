"""Shows on a terminal what a long job is at."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_LINE: ContextVar[Any] = ContextVar("line", default=None)


@contextmanager
def showing_progress(after_seconds: float) -> Iterator[None]:
    """Has `begin` write a line, which is erased at the end. A job inside another shares it."""
    if _LINE.get() is not None:
        yield
        return
    form = "etbridge: {elapsed}, step {n}: {desc}"
    options: dict[str, Any] = {"mininterval": 0, "miniters": 1, "leave": False, "disable": None}
    with tqdm(bar_format=form, desc="starting", delay=after_seconds, **options) as line:
        token = _LINE.set(line)
        try:
            yield
        finally:
            _LINE.reset(token)


def begin(step: str) -> None:
    if (line := _LINE.get()) is not None:
        line.set_description_str(step, refresh=False)
        line.update()
