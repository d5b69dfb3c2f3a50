"""A program that works until the token cap of a shared ledger stops it.

Usage: python -m tests.support.ledger_sharer LEDGER MAX_TOKENS
"""

import asyncio
import sys
from pathlib import Path
from unittest import mock

import dexter
from tests.support.long_work import output_tool

if __name__ == "__main__":
    limits = dexter.Limits(max_tokens=int(sys.argv[2]))
    task = dexter.Task("work", limits=limits, extensions=[output_tool], tools=["output"])
    with mock.patch("dexter.runtime.session_state.new_ledger_path", lambda: Path(sys.argv[1])):
        print(asyncio.run(dexter.run(task)).status)
