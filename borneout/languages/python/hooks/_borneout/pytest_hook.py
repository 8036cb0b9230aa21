"""Registers a reporting plugin with pytest 6.1 to 9, in a way that no option or variable turns off."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from .journal import Journal, Only, first_cause, relative, with_cause
from .unhandled_hook import watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

NO_TESTS = 5
EVERY_TEST = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "no-testmon": True,
    "picked": None,
    "incremental": False,
}
"""The options that keep a test from being left out for an earlier failure, or for what a cache or git says."""


def install(module: Any) -> None:
    get_config = module.get_config
    module.hookimpl(hookwrapper=True, tryfirst=True)(Reporter.pytest_load_initial_conftests)
    module.hookimpl(hookwrapper=True)(EveryTest.pytest_load_initial_conftests)
    module.hookimpl(tryfirst=True)(EveryTest.pytest_configure)  # before xdist reads `maxfail`
    module.hookimpl(hookwrapper=True)(EveryTest.pytest_runtest_makereport)
    module.hookimpl(optionalhook=True)(Reporter.pytest_xdist_node_collection_finished)
    module.hookimpl(optionalhook=True)(Narrower.pytest_configure_node)
    module.hookimpl(tryfirst=True)(Narrower.pytest_ignore_collect)
    module.hookimpl(tryfirst=True)(NarrowerForPytest6.pytest_ignore_collect)

    def get_reporting_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        journal = Journal.claim("pytest")
        if journal:
            config.pluginmanager.register(Reporter(config, journal), "borneout-reporter")
        if journal or ("PYTEST_XDIST_WORKER" in os.environ and "PYTEST_CURRENT_TEST" not in os.environ):
            config.pluginmanager.register(EveryTest(config), "borneout-every-test")
            watch()
        only = Only("pytest")
        if only and (journal or "PYTEST_XDIST_WORKER" in os.environ):
            narrower = Narrower if hasattr(config, "stash") else NarrowerForPytest6  # pytest 7 brought the stash
            config.pluginmanager.register(narrower(config, only, journal is not None), "borneout-narrower")
        return config

    module.get_config = get_reporting_config


def _key(config: Any, nodeid: str, path: object = None) -> str:
    """A node id starts at pytest's rootdir, which varies with the command. Ours start at the repository's root."""
    file, separator, rest = nodeid.partition("::")
    if rest.rfind("@") > rest.rfind("]"):  # xdist's group
        rest = rest.rpartition("@")[0]
    return relative(path or config.rootpath / file) + separator + rest


def _path(node: Any) -> object:
    return getattr(node, "path", None) or node.fspath


def _message(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[-1])
    crash = getattr(report.longrepr, "reprcrash", None)
    if not crash:  # only the error of a missing fixture has an `errorstring`
        return getattr(report.longrepr, "errorstring", "")[:500] or str(report.longrepr or "")[-500:]
    causes = [cause for _, cause, _ in getattr(report.longrepr, "chain", ())[:-1] if cause]
    return with_cause(str(crash.message), str(causes[0].message)) if causes else str(crash.message)[:500]


def _is_assertion(excinfo: Any) -> bool:
    """`pytest.fail` is one too, as in "DID NOT RAISE", unless it only passes on another error or a timeout."""
    if any(entry.frame.f_globals.get("__name__") == "pytest_timeout" for entry in excinfo.traceback[-2:]):
        return False
    failed = sys.modules["_pytest.outcomes"].Failed
    kinds = (AssertionError, failed, getattr(sys.modules.get("doctest"), "DocTestFailure", failed))
    errors = excinfo.value.failures if excinfo.typename == "MultipleDoctestFailures" else [excinfo.value]
    return all(isinstance(error, kinds) and isinstance(first_cause(error), kinds) for error in errors)


class EveryTest:
    """The plugin of each process that runs tests, xdist's workers among them."""

    def __init__(self, config: Any) -> None:
        self.options = config.option

    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        """pytest-cov starts in this hook, unless it reads `no_cov` here."""
        if Only("pytest").names_single_tests:
            early_config.known_args_namespace.no_cov = True
        yield

    def pytest_configure(self) -> None:
        vars(self.options).update({name: value for name, value in EVERY_TEST.items() if name in self.options})

    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        """A test that fails with no error was expected to fail, or has a subtest that speaks for itself."""
        outcome = yield
        if not outcome.excinfo:
            is_assertion = call.when == "call" and (call.excinfo is None or _is_assertion(call.excinfo))
            outcome.get_result().borneout_assertion = is_assertion


class Reporter:
    def __init__(self, config: Any, journal: Journal) -> None:
        self.config, self.journal = config, journal
        self.paths: dict[str, object] = {}
        self.statuses: dict[str, tuple[str, str]] = {}
        self.interrupted = False
        config.add_cleanup(self.close)

    def close(self) -> None:
        options = self.config.option
        self.journal.close(discard=any(getattr(options, name, None) for name in ("help", "version", "markers")))

    def record(self, nodeid: str, status: str, message: str = "", assertion: bool = False) -> None:
        key = _key(self.config, nodeid, self.paths.get(nodeid))
        name = key.partition("::")[2].partition("[")[0].rpartition("::")[2].rpartition(".")[2]
        self.journal.case(key, name, status, message, assertion)

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        failure = (yield).excinfo
        if failure and hasattr(failure[1], "path"):
            cause = failure[1].__cause__ or failure[1]
            self.journal.load_error(relative(os.path.dirname(failure[1].path)), f"{type(cause).__name__}: {cause}")
            self.journal.end(no_tests=False)

    def pytest_collectstart(self, collector: Any) -> None:
        self.paths[collector.nodeid] = _path(collector)

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self.record(report.nodeid, "skipped", _message(report))
        elif report.failed:
            scope = _key(self.config, report.nodeid, self.paths.get(report.nodeid)).partition("::")[0]
            if os.path.basename(scope) == "__init__.py":
                scope = os.path.dirname(scope) or "."
            self.journal.load_error(scope, _message(report))

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self.paths[item.nodeid] = _path(item)
            self.record(item.nodeid, "unrun")

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        for nodeid in ids:
            if nodeid not in self.paths:
                self.paths[nodeid] = None
                self.record(nodeid, "unrun")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.record(nodeid, "running")

    def pytest_runtest_logreport(self, report: Any) -> None:
        subtest = hasattr(report, "context")
        if report.failed:
            self.record(report.nodeid, "failed", _message(report), getattr(report, "borneout_assertion", False))
        elif report.skipped and not subtest:
            reason = f"Expected to fail. {report.wasxfail}" if hasattr(report, "wasxfail") else _message(report)
            self.statuses[report.nodeid] = ("skipped", reason)
        elif report.passed and report.when == "call" and not subtest:
            self.statuses[report.nodeid] = ("passed", "")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        status, message = self.statuses.pop(nodeid, ("unrun", ""))
        self.record(nodeid, status, message)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        """`Interrupted` is pytest's own decision to stop. `pytest.exit()` may come from the code under test."""
        self.interrupted = excinfo.typename != "Interrupted"

    def pytest_internalerror(self) -> None:
        self.interrupted = True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if not self.interrupted:
            self.journal.end(no_tests=exitstatus == NO_TESTS)


class Narrower:
    def __init__(self, config: Any, only: Only, outermost: bool) -> None:
        self.config, self.only, self.outermost = config, only, outermost

    def applies(self) -> bool:
        return self.outermost or "borneout" in getattr(self.config, "workerinput", ())

    def pytest_configure_node(self, node: Any) -> None:
        if self.outermost:
            node.workerinput["borneout"] = True

    def pytest_collection(self) -> None:
        """pytest never ignores a file that the command names."""
        if self.applies():
            paths = {word: word.partition("::")[0] for word in self.config.args}
            kept = [word for word, path in paths.items() if not os.path.isfile(path) or self.wants(path)]
            self.config.args = kept or self.config.args

    def wants(self, path: object) -> bool:
        return self.only.reaches(relative(path))

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        path = collection_path.parent if collection_path.name == "__init__.py" else collection_path
        outside = relative(path).startswith("..")
        return True if self.applies() and not outside and not self.wants(path) else None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.applies():
            items[:] = [item for item in items if self.only.has(_key(self.config, item.nodeid, _path(item)))]

    def pytest_sessionfinish(self, session: Any) -> None:
        """The wanted tests may belong to a wrapper's next command."""
        if self.outermost and session.exitstatus == NO_TESTS:
            session.exitstatus = 0


class NarrowerForPytest6(Narrower):
    def pytest_ignore_collect(self, path: Any) -> bool | None:
        """pytest passes a hook's arguments by their names, and this one had another."""
        return super().pytest_ignore_collect(Path(path))
