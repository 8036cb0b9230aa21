"""Reports each error that nothing handled in a thread or an asyncio task of a runner's process.

It listens beneath the runner, so no warning filter hides one. An error that reaches the project's own
`threading.excepthook`, or a loop's own exception handler, has been handled.
"""

from __future__ import annotations

import os
import sys

from .journal import explain, report_unhandled
from .startup import HOOKED_MODULES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_watched: set[int] = set()
"""The runner's process, and not a child that a test has forked."""


def watch() -> None:
    if _watched:
        return
    _watched.add(os.getpid())
    for name in ("threading", "asyncio.base_events"):
        if name in sys.modules:
            install(sys.modules[name])
        else:
            HOOKED_MODULES[name] = "unhandled_hook"


def install(module: Any) -> None:
    if hasattr(module, "_make_invoke_excepthook"):
        _watch_threads(module)
    elif hasattr(module, "BaseEventLoop"):
        _watch_loops(module.BaseEventLoop)


def _watch_threads(threading: Any) -> None:
    make_invoker = threading._make_invoke_excepthook

    def make_reporting_invoker() -> Any:
        invoke = make_invoker()

        def report_and_invoke(thread: Any) -> None:
            hook = getattr(threading.excepthook, "func", threading.excepthook)
            if str(getattr(hook, "__module__", "")).partition(".")[0] in ("_thread", "threading", "_pytest"):
                _report(sys.exc_info()[1])
            invoke(thread)

        return report_and_invoke

    threading._make_invoke_excepthook = make_reporting_invoker


def _watch_loops(loop_class: Any) -> None:
    log = loop_class.default_exception_handler

    def report_and_log(loop: Any, context: dict[str, Any]) -> None:
        if str(context.get("message")).startswith(("Task exception was never", "Exception in callback")):
            _report(context.get("exception"))
        log(loop, context)

    loop_class.default_exception_handler = report_and_log


def _report(error: object) -> None:
    if isinstance(error, Exception) and os.getpid() in _watched:
        report_unhandled(explain(error))
