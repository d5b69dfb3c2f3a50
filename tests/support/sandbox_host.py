"""A process with one sandbox, which a test can run as any user.

Its argument is the sandbox's settings. Each line of input is a request, and gets a line in reply.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import msgspec

from dexter.guard import effects
from dexter.guard.places import Places
from dexter.guard.sandbox import Sandbox
from dexter.guard.settings import SandboxSettings
from dexter.system import processes


async def main():
    cwd, jobs = Path.cwd(), []
    sandbox = Sandbox(Places(cwd), msgspec.json.decode(sys.argv[1], type=SandboxSettings))
    await sandbox.start()
    print(json.dumps("ready"), flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        reply = None
        match json.loads(line):
            case ["run", source, seconds]:
                command = sandbox.confine(processes.script("/bin/sh", source))
                finished = await processes.run(command, cwd, os.environ, seconds)
                reply = finished.code, finished.output
            case ["start", source]:
                command = sandbox.confine(processes.script("/bin/sh", source))
                jobs.append(processes.Process(command, cwd, os.environ, lambda data: None))
            case ["stop"]:
                await jobs.pop().end()
            case ["refusal", kind, path]:
                reply = sandbox.refusal(getattr(effects, kind)(cwd / path))
        print(json.dumps(reply), flush=True)
    await asyncio.gather(*(job.end() for job in jobs))
    await sandbox.close()


asyncio.run(main())
