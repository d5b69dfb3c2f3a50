"""What each extension adds to a session's start."""

import os
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from dexter.doctor import configuration, load_times
from dexter.doctor.finding import Context, Finding, Status
from dexter.doctor.load_times import Timing
from dexter.runtime.extensions import BUILT_IN, PI_BRIDGE
from dexter.runtime.pi_files import is_script
from dexter.system import processes
from dexter.system.journal import read_lines
from dexter.system.paths import Place

LOAD_SECONDS = 30.0
SLOW_SECONDS = 0.1
"""About as long as the whole start without it."""
UNCHECKED = Finding("warning", "Not checked, since a file cannot be read.", "Mend the settings.")
_FAILURES = (" did not load: ", " does not exist.")


async def start_up(context: Context) -> AsyncIterator[Finding]:
    if not configuration.readable(context):
        yield UNCHECKED
        return
    timings, code = await _timings(context.cwd)
    loaded = {one.text: one.seconds for one in timings if one.kind == "loaded"}
    warnings = [one.text for one in timings if one.kind == "warned"]
    own = (f"{n.removeprefix('builtin:')} {_ms(s)}" for n, s in loaded.items() if n in BUILT_IN)
    if loaded:
        yield Finding("ok", f"Built in: {', '.join(own)}.")
    for name, seconds in loaded.items():
        if name in BUILT_IN or any(name + _FAILURES[0] in said for said in warnings):
            continue
        slow, text = seconds > SLOW_SECONDS, f"{name} adds {_ms(seconds)} to each start."
        if name == PI_BRIDGE:  # their time is all spent here
            yield Finding("ok", f"Node and pi's extensions add {_ms(seconds)} to each start.")
            continue
        if is_script(name):
            yield Finding("ok", f"{name} loads in Node.")
            continue
        remedy = "Import its libraries inside the functions that use them."
        yield Finding("warning", text, remedy) if slow else Finding("ok", text)
    for said in warnings:
        status: Status = "broken" if any(words in said for words in _FAILURES) else "warning"
        in_python = any(name + _FAILURES[0] in said for name in loaded)
        trace = f"; the traceback is in {Place.DEBUG_LOG.path}" * in_python
        yield Finding(status, said, f"Correct it or remove it{trace}.")
    context.extensions_load = Timing("over") in timings
    if not context.extensions_load:
        who = timings[-1].text if timings else "Loading them"
        what = f"takes over {LOAD_SECONDS:g} s" if code is None else f"ends Dexter (code {code})"
        yield Finding("broken", f"{who} {what}.", "Correct it, or start with --no-extensions.")


async def _timings(cwd: Path) -> tuple[list[Timing], int | None]:
    with tempfile.NamedTemporaryFile() as file:
        command = processes.program([sys.executable, "-P", "-m", load_times.__name__, file.name])
        done = await processes.run(command, cwd, os.environ, LOAD_SECONDS)
        lines = read_lines(Path(file.name))
        return [msgspec.json.decode(line, type=Timing) for line in lines], done.code


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"
