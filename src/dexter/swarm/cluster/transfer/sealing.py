"""Hiding from Temporal what agents read and write, which may hold keys that no worker knows.

A run's key travels by git. The cipher is AES-256-GCM.
"""

import base64
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES, _NONCE_BYTES, _TAG_BYTES = 32, 12, 16
SEAL_BYTES = _NONCE_BYTES + _TAG_BYTES
"""What sealing adds."""


def sealed(key: bytes, data: bytes) -> bytes:
    return (nonce := os.urandom(_NONCE_BYTES)) + AESGCM(key).encrypt(nonce, data, None)


def unsealed(key: bytes, data: bytes) -> bytes:
    """Empty if it is damaged, or the key is another."""
    try:
        return AESGCM(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        return b""


def sealed_line(key: bytes, line: str) -> str:
    return base64.b64encode(sealed(key, line.encode(errors="replace"))).decode()


def unsealed_line(key: bytes, text: str) -> str:
    try:
        return unsealed(key, base64.b64decode(text)).decode()
    except ValueError:
        return ""
