"""Gemini on Vertex AI: the same bodies, under a project and a location."""

from msgspec.structs import replace

from dexter.ai.wire import base, google_generative_ai
from dexter.ai.wire.google_generative_ai import method_url

WIRE = replace(
    google_generative_ai.WIRE,
    url=lambda model: method_url(f"{base(model)}/publishers/google", model),
)
