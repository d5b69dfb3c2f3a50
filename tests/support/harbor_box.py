"""An environment for Harbor in place of Docker. Harbor imports it, in its own Python.

Bubblewrap makes a scratch folder the root, and shows the machine's programs read-only.
"""

import asyncio
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult


class Box(BaseEnvironment):
    """BOX_ROOT is the folder. BOX holds the `shown` paths and the `variables` of commands."""

    @staticmethod
    def type():
        return "box"

    def _validate_definition(self):
        """There is no image to build."""

    async def start(self, force_build):
        for name in ("app", "tmp", "root", "logs/agent", "logs/verifier", "logs/artifacts"):
            self._outside(name).mkdir(parents=True, exist_ok=True)

    async def stop(self, delete):
        """The test reads the folder."""

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        """As with `docker exec`, the command goes on if the caller is cancelled."""
        box, given = json.loads(os.environ["BOX"]), self._merge_env(env) or {}
        with self._outside("commands.log").open("a") as log:
            print(given, command, file=log)
        words = ["bwrap", "--bind", self._outside("/"), "/", "--dev", "/dev"]
        for path in ["/proc", *box["shown"]]:
            words += ["--ro-bind-try", path, path]
        words += ["--chdir", cwd or "/app", "/bin/bash", "-c", command]
        words[0] = shutil.which("bwrap")
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                words,
                env=box["variables"] | given,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            while process.poll() is None:
                await asyncio.sleep(0.01)
            output.seek(0)
            return ExecResult(stdout=output.read(), return_code=process.returncode)

    def _outside(self, path):
        return Path(os.environ["BOX_ROOT"], str(path).lstrip("/"))
