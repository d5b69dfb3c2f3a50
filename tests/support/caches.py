"""Replies of a server with a cache, and what the ledger says of them."""

from datetime import date

import pytest

from dexter.guard import history
from dexter.testing import Call, Reply


def counted(prompt, cached=0, step="ok"):
    fields = {"calls": [step]} if isinstance(step, Call) else {"text": step}
    return Reply(**fields, input_tokens=prompt, cached_tokens=cached, output_tokens=1)


def past():
    return history.read(date.min, pytest.fail)


def misses():
    return [(missed.miss.cause, missed.miss.tokens) for missed in past().misses]
