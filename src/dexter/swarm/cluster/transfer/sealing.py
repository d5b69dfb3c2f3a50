"""Hiding from Temporal what agents read and write, which may hold keys that no worker knows.

A run's key travels by git. The cipher is SHAKE-256 as a key stream. It does not detect changes,
but whoever can change a history can give the workers tasks anyway.
"""

import base64
import hashlib
import os

KEY_BYTES, NONCE_BYTES = 32, 16


def sealed(key: bytes, data: bytes) -> bytes:
    return (nonce := os.urandom(NONCE_BYTES)) + _mixed(key + nonce, data)


def unsealed(key: bytes, data: bytes) -> bytes:
    return _mixed(key + data[:NONCE_BYTES], data[NONCE_BYTES:])


def sealed_line(key: bytes, line: str) -> str:
    return base64.b64encode(sealed(key, line.encode(errors="replace"))).decode()


def unsealed_line(key: bytes, text: str) -> str:
    try:
        return unsealed(key, base64.b64decode(text)).decode()
    except ValueError:
        return ""


def _mixed(seed: bytes, data: bytes) -> bytes:
    stream = hashlib.shake_256(seed).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
