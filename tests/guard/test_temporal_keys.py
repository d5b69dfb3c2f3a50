"""Temporal's credentials would let an agent give tasks to every worker."""

import os
from pathlib import Path

import pytest

from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.guard.environment import command_environment
from dexter.guard.places import Places
from dexter.guard.secrets import Secrets

KEY = "k3y-of-the-cluster-7731"
MASKED = "[dexter-masked:temporal-key]"


def masked(text):
    return Secrets(Credentials(Providers({})), print).mask(text)


@pytest.mark.parametrize("name", ["TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA"])
def test_a_key_in_a_variable_is_withheld_and_masked(name, monkeypatch, project):
    monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "team")
    given = command_environment(Credentials(Providers({})), project)
    assert name not in given and given["TEMPORAL_NAMESPACE"] == "team"
    assert masked(f"is {KEY}") == f"is {MASKED}"


@pytest.mark.parametrize("place", ["home", "XDG_CONFIG_HOME", "TEMPORAL_CONFIG_FILE"])
def test_the_settings_and_the_key_that_they_name_are_credentials(place, monkeypatch, project):
    base = Path.home() / ".config" if place == "home" else project
    config, tls_key = base / "temporalio" / "temporal.toml", project / "identity"
    config.parent.mkdir(parents=True)
    tls_key.write_text("a private key's own text\n")
    config.write_text(f'[profile.a]\napi_key = "{KEY}"\ntls.client_key_path = "{tls_key}"\n')
    monkeypatch.setenv(place, str(config if place == "TEMPORAL_CONFIG_FILE" else base))
    assert Places(project).holds_keys(config) and Places(project).holds_keys(tls_key)
    assert masked(f"{KEY}, a private key's own text") == f"{MASKED}, {MASKED}"


@pytest.mark.parametrize("text", ["[", "profile = 3", "[profile]\na = 1", "[profile.a]\ntls = 1"])
def test_broken_settings_stop_no_session(text, monkeypatch, project):
    (project / "t.toml").write_text(text)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", "t.toml")
    assert masked(KEY) == KEY
    assert Places(project).holds_keys(project / "t.toml")


def test_settings_that_are_turned_off_hide_no_device(monkeypatch, project):
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
    assert Path(os.devnull) not in Places(project).credentials
