"""Parsers that misbehave, for the kit's isolation."""

import os
import signal
import time

from msgspec import Struct

from dexter.system.errors import InputError


class Job(Struct):
    act: str


def work(job: Job):
    if job.act == "hang":
        time.sleep(60)
    if job.act == "grow":
        bytearray(4 * 1024**3)
    if job.act == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if job.act == "refuse":
        raise InputError("it is encrypted; save a copy without the password")
    if job.act == "trip":
        raise KeyError("header")
    return dict(os.environ)
