"""One scripted model for each protocol."""

import pytest

from dexter.ai.wire import PROTOCOLS
from tests.support.wire import write_providers

EVERY_PROTOCOL = pytest.mark.parametrize("api", PROTOCOLS)
VARIANTS = ("azure-openai-responses", "openai-codex-responses", "google-vertex")
"""Each reads replies and writes histories with another protocol's code."""
IDS = {
    "google-generative-ai": "gemini-3-pro",
    "google-vertex": "gemini-3-pro",
    "bedrock-converse-stream": "us.anthropic.claude-sonnet-4-5-v1:0",
}
"""These protocols treat a model by its family."""


def install(server, agent_dir, **fields):
    """Each protocol gets a provider of its own name, with one model that thinks and sees."""
    able = {"reasoning": True, "input": ["text", "image"], "contextWindow": 128_000}
    providers = {
        api: {"api": api, "baseUrl": server.base_url(api), "apiKey": "scripted-key"}
        | {"models": [{"id": IDS.get(api, "m"), **able, **fields}]}
        for api in PROTOCOLS
    }
    write_providers(agent_dir, providers)


def model_of(api):
    return f"{api}/{IDS.get(api, 'm')}"
