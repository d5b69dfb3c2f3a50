"""What only the user may run is refused in an agent's command, in one wording."""

import importlib

import pytest

from dexter.runtime.nesting import VARIABLE, Address
from dexter.system.errors import InputError
from dexter.system.paths import Place


@pytest.mark.parametrize("words", ["secret set A --file", "secret remove A", "web"])
def test_it_is_refused(monkeypatch, words):
    monkeypatch.setenv(VARIABLE, str(Address("socket", "token")))
    command, *arguments = words.split()
    with pytest.raises(InputError, match=r"An agent's command cannot .* your own terminal"):
        importlib.import_module(f"dexter.cli.{command}").main(arguments, None)
    assert not Place.SECRETS.path.exists()
