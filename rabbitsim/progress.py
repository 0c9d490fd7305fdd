"""A progress bar on stderr, which appears only if the work takes a long time."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

SHOW_AFTER = 1.5  # seconds
REFRESH_EVERY = 0.2  # seconds


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float | None], None]]:
    """Yield a function that updates the bar. Pass it the share that is done, from 0 to 1, or None if unknown."""
    next_refresh = time.monotonic() + SHOW_AFTER

    @cache
    def bar() -> Callable[[float | None], None]:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if not (console.is_terminal or console.is_jupyter):
            return lambda share: None
        progress = stack.enter_context(Progress(console=console, transient=True, auto_refresh=False))
        task = progress.add_task(label, total=None)
        return lambda share: progress.update(task, total=1 if share else None, completed=share or 0, refresh=True)

    def report(share: float | None) -> None:
        nonlocal next_refresh
        if time.monotonic() >= next_refresh:
            bar()(share)
            next_refresh = time.monotonic() + REFRESH_EVERY

    with ExitStack() as stack:
        yield report
