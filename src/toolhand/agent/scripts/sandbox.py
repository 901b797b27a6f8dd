"""Runs a script in a process that has no files, network or environment. Its methods block.

Nothing of the engine is stored. To go on elsewhere, the script is run again on the logged results.
"""

import os
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any
lazy import resource

lazy import pydantic_monty as monty

from toolhand.agent.scripts import checking, dialect, prelude
from toolhand.agent.scripts.calling import Wanted, wanted_by
from toolhand.errors import ToolError
from toolhand.function.tool import Tool
from toolhand.session.facts import Scripted
from toolhand.session.state import Answered

MAX_CODE = 100_000  # characters
MAX_SECONDS = 5  # of its own computing. Waiting for tools or for a person does not count.
MAX_SLEEP = 60  # seconds
MAX_MEMORY = 2**28  # bytes
MAX_CALLS = 20_000
MAX_RESULTS = 2**26  # characters of all its calls' results, which the log keeps
MAX_PRINTED = 200_000  # characters
_LAST_SECOND = 30  # of its process's CPU, which also passes values in and out
_NO_SYSTEM = "A script has no files, network or environment. Use the tools."
_DIFFERENT = (
    "When it was run again to go on, it asked for other calls than before, so it was stopped."
)


class Sandbox:
    def __init__(self, code: str, fixed: Scripted, functions: Mapping[str, Tool[..., Any]]) -> None:
        self._code, self._fixed, self._functions = code, fixed, functions
        self._printed: list[str] = []
        self._at: Any = None  # where the script is suspended
        self._wanted: Wanted | None = None  # there
        self._used = self._checked = 0  # how many answers it has been given, and has matched
        self._characters_printed = self._characters_given = 0
        self._slept = 0.0
        self._opened, self._process = ExitStack(), 0
        self._running, self._closing = threading.Lock(), threading.Event()

    @property
    def printed(self) -> str:
        return "".join(self._printed)

    def advance(self, answers: Sequence[Answered]) -> Wanted | None:
        """Run until it wants calls that have no answer yet, or ends. A failure is a ToolError."""
        with self._running:
            try:
                if self._closing.is_set():
                    raise ToolError("The script was stopped.")
                self._at = self._at or self._start(is_new=not answers)
                while not isinstance(self._at, monty.MontyComplete):
                    if wanted := self._step(answers):
                        return wanted
            except monty.MontyError as error:
                self._check_printed()
                raise ToolError(_in_words(error, self._code)) from None
        self._check_printed()
        if self._used < len(answers):
            raise ToolError(_DIFFERENT)
        return None

    def close(self) -> None:
        self._closing.set()
        if self._running.locked():
            self._kill()
        with self._running:
            self._opened.close()

    def _start(self, is_new: bool) -> Any:
        if len(self._code) > MAX_CODE:
            raise ToolError(f"Not run: a script can have {MAX_CODE:,} characters.")
        source = dialect.Source(self._code, self._functions)
        _refuse_any(list(source.faults()) if is_new else [])
        session = self._open(checking.stubs(source.tools) if is_new else None)
        for piece in source.preludes():
            session.feed_run(piece, skip_type_check=True)
        code, attempt = source.adapted, partial(_error_of, session)
        _refuse_any(checking.import_faults(source.imports(), attempt) if is_new else [])
        try:
            at = session.feed_start(code, print_callback=self._print)
            while isinstance(at, monty.FunctionSnapshot) and at.function_name == "import_stubs":
                at = at.resume_not_handled()
        except monty.MontyTypingError as error:
            _refuse_any(checking.sure_faults(error.display(), source.tools, attempt))
            return session.feed_start(code, print_callback=self._print, skip_type_check=True)
        return at

    def _open(self, stubs: str | None) -> monty.MontySession:
        pool = monty.Monty(
            min_processes=0,
            max_processes=1,
            # On a busy machine, only CPU time gives the same verdict on each run.
            execution_clock="cpu" if sys.platform == "linux" else "wall",
            request_timeout=MAX_SECONDS * 20,
        )
        checkout = self._opened.enter_context(pool).checkout(
            limits={
                "max_feed_duration_secs": MAX_SECONDS,
                "max_memory": MAX_MEMORY,
                "max_suspensions": MAX_CALLS * 3,  # sleeps and refused calls count too
            },
            os_policy={
                "datetime": self._fixed.now,
                "random_start": {"seed": self._fixed.seed},
                "sleep": "call_host",
            },
            type_check=stubs is not None,
            type_check_stubs=stubs,
            type_check_format="concise",
        )
        session = self._opened.enter_context(checkout)
        self._process = session.worker_pid or 0
        if (
            sys.platform == "linux" and self._process
        ):  # so that it also ends if this process is killed
            with suppress(OSError):
                resource.prlimit(self._process, resource.RLIMIT_CPU, (_LAST_SECOND,) * 2)
        return session

    def _step(self, answers: Sequence[Answered]) -> Wanted | None:
        """Give the script what it is suspended for, or return the calls that this needs first."""
        at = self._at
        if isinstance(at, monty.NameLookupSnapshot):
            self._at = at.resume()
        elif not isinstance(at, monty.FunctionSnapshot):
            raise ToolError("The script waits for something that will never come.")
        elif not at.is_os_function:
            return self._call(at, answers)
        elif at.function_name.endswith(".sleep"):
            self._sleep(float(at.args[0]), is_replay=self._used < len(answers))
            self._at = at.resume({"return_value": None})
        elif at.function_name.startswith("import"):
            self._at = at.resume_not_handled()
        else:
            self._at = at.resume({"exception": OSError(_NO_SYSTEM)})
        return None

    def _call(self, at: monty.FunctionSnapshot, answers: Sequence[Answered]) -> Wanted | None:
        try:
            if at.function_name != prelude.HOST:
                raise NameError(f"name {at.function_name!r} is not defined")
            name, args, kwargs = at.args
            wanted = self._wanted or wanted_by(name, args, kwargs, self._functions)
        except (NameError, TypeError) as error:
            self._at = at.resume({"exception": error})
            return None
        self._wanted, end = wanted, self._used + len(wanted.arguments)
        if end > MAX_CALLS:
            raise ToolError(f"A script can make {MAX_CALLS:,} calls, so this one was stopped.")
        self._match(wanted, answers[self._checked : end])
        if self._checked < end:
            return wanted._replace(arguments=wanted.arguments[self._checked - self._used :])
        given, self._used, self._wanted = answers[self._used : end], end, None
        try:
            value = wanted.outcome(given)
        except (PermissionError, RuntimeError) as error:
            self._at = at.resume({"exception": error})
        else:
            self._at = at.resume({"return_value": value})
        return None

    def _match(self, wanted: Wanted, answers: Sequence[Answered]) -> None:
        for answer in answers:
            arguments = wanted.arguments[self._checked - self._used]
            if (answer.name, answer.asked) != (wanted.tool.name, arguments):
                raise ToolError(_DIFFERENT)
            self._checked += 1
            self._characters_given += len(answer.text)
        if self._characters_given > MAX_RESULTS:
            raise ToolError(f"Its calls gave over {MAX_RESULTS >> 20} MB. Ask for less.")

    def _sleep(self, seconds: float, is_replay: bool) -> None:
        self._slept += max(seconds, 0)
        if self._slept > MAX_SLEEP:
            raise ToolError(f"A script can sleep for {MAX_SLEEP} s in all, so it was stopped.")
        if not is_replay:
            self._closing.wait(seconds)

    def _print(self, _: str, text: str) -> None:
        was_full = self._characters_printed > MAX_PRINTED
        self._characters_printed += len(text)
        if self._characters_printed <= MAX_PRINTED:
            self._printed.append(text)
        elif not was_full:
            self._kill()

    def _check_printed(self) -> None:
        if self._characters_printed > MAX_PRINTED:
            self._printed.clear()
            raise ToolError(f"A script can print {MAX_PRINTED:,} characters. Print a summary.")

    def _kill(self) -> None:
        if process := self._process:
            self._process = 0
            with suppress(OSError):
                os.kill(process, signal.SIGTERM)


def _refuse_any(faults: list[str]) -> None:
    if faults:
        raise ToolError("\n".join(["None of the script was run.", *faults[:5]]))


def _error_of(session: monty.MontySession, code: str) -> str:
    try:
        session.feed_run(code, skip_type_check=True)
    except monty.MontyRuntimeError as error:
        return error.display("msg")
    return ""


def _in_words(error: monty.MontyError, code: str) -> str:
    if isinstance(error, monty.MontyCrashedError):
        return (
            "The script ran out of time." if error.timed_out else "The script crashed its engine."
        )
    if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
        return f"The script failed: {str(error)[:500]}"
    said = error.display("type-msg")[:700]
    frames = error.traceback()  # the first is in the script, and the last may be in the prelude
    for frame in [one for one in frames if one.filename == frames[0].filename][-1:]:
        written = code.splitlines()[frame.line - 1 :][:1]
        said = f"Line {frame.line} ({''.join(written).strip()[:100]}): {said}"
    if isinstance(error.exception(), TimeoutError):
        return f"{said}\nA script can compute for {MAX_SECONDS} s."
    return said
