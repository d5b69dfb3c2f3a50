"""A keychain for tests: a keyring backend that keeps a JSON file in the test's home."""

import json
import os
import threading
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


def items():
    path = Path.home() / "keychain.json"
    return json.loads(path.read_text()) if path.exists() else {}


def save(held):
    (Path.home() / "keychain.json").write_text(json.dumps(held))


def install(monkeypatch, state="open"):
    """For processes started from now on. `state` is open, locked or silent."""
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"{__name__}.Keychain")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("TEST_KEYCHAIN", state)


class Keychain(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return self._opened().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        save(self._opened() | {f"{service}/{username}": password})

    def delete_password(self, service, username):
        save({key: value for key, value in items().items() if key != f"{service}/{username}"})

    def _opened(self):
        if os.environ["TEST_KEYCHAIN"] == "locked":
            raise KeyringLocked("it is locked")
        if os.environ["TEST_KEYCHAIN"] == "silent":
            threading.Event().wait()
        return items()
