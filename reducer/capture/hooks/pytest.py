"""Records how each test ends. Under xdist, the main process hears of every test, also of one whose worker crashed."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from . import journal, program


def install(config: Any) -> None:
    # pytest asks no further plug-in once its own has made the report.
    config.hookimpl(tryfirst=True)(_Plugin.pytest_runtest_makereport)
    create = config.PytestPluginManager.__init__

    @functools.wraps(create)
    def create_with_plugin(manager: Any, *args: Any, **kwargs: Any) -> None:
        create(manager, *args, **kwargs)
        manager.register(_Plugin())

    config.PytestPluginManager.__init__ = create_with_plugin


class _Plugin:
    def __init__(self) -> None:
        self._failed: set[str] = set()

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        """A fixture that many tests share runs once, and pytest raises its error again for each of them."""
        with journal.guarded("A test"):
            record = journal.record_of(call.excinfo.value) if call.excinfo else ""
            if record:
                journal.write("raised", record=record, test=item.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        with journal.guarded("A test"):
            if report.failed:
                self._note_failure(report)
            elif report.passed and report.when == "call":
                journal.write("passed", test=report.nodeid)
            if report.when == "teardown":
                self._end_test(report.nodeid)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            with journal.guarded("A test"):
                self._note_failure(report)

    def _note_failure(self, report: Any) -> None:
        self._failed.add(report.nodeid)
        crash = getattr(report.longrepr, "reprcrash", None)
        text = crash.message if crash else str(report.longrepr).strip().rpartition("\n")[2]
        journal.write("test failed", test=report.nodeid, error=text[:1000])

    def _end_test(self, test: str) -> None:
        if test not in self._failed and not journal.options()["keeps_passing"]:
            for path in program.inputs_of_test:
                with contextlib.suppress(OSError):
                    os.unlink(path)
        program.inputs_of_test.clear()
