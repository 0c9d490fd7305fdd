"""A progress bar on stderr, for work that turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

QUIET_FOR = 1.5  # seconds
REFRESH_EVERY = 0.2


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float | None], None]]:
    """Gives a function that takes the share done, or None if that is unknown."""
    next_refresh = time.monotonic() + QUIET_FOR

    @cache
    def bar() -> Callable[[float | None], None]:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if not (console.is_terminal or console.is_jupyter):
            return lambda share: None
        shown = stack.enter_context(Progress(console=console, transient=True, auto_refresh=False))
        task = shown.add_task(label, total=None)
        return lambda share: shown.update(task, total=1 if share else None, completed=share or 0, refresh=True)

    def report(share: float | None) -> None:
        nonlocal next_refresh
        if time.monotonic() >= next_refresh:
            bar()(share)
            next_refresh = time.monotonic() + REFRESH_EVERY

    with ExitStack() as stack:
        yield report
