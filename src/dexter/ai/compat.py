"""How servers that share a protocol differ. The defaults send the least that works everywhere."""

from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from dexter.system.jsontext import JsonObject


class Compat(Struct, frozen=True, kw_only=True, rename="camel"):
    """`compat` in models.json. docs/models.md explains each field."""

    supports_max_output_tokens: bool = True
    send_session_affinity_headers: bool | None = None
    session_header: str = ""
    # openai-completions
    supports_store: bool = False
    supports_developer_role: bool = False
    supports_reasoning_effort: bool = True
    supports_usage_in_streaming: bool = True
    supports_finish_reason: bool = True
    supports_max_price: bool = False
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    requires_tool_result_name: bool = False
    requires_assistant_after_tool_result: bool = False
    requires_non_null_assistant_content: bool = False
    requires_reasoning_content_on_assistant_messages: bool = False
    requires_thinking_as_text: bool = False
    replays_reasoning: bool = True
    thinking_format: str = "openai"
    tool_call_id_format: Literal["any", "nine-alphanumerics"] = "any"
    cache_control_format: Literal["anthropic"] | None = None
    prompt_cache_key_mode: Literal["auto", "enabled", "disabled"] = "auto"
    open_router_routing: JsonObject = {}
    zai_tool_stream: bool = False
    accepts_overflow: bool = False
    requires_thought_signatures: bool = False
    # openai-responses
    supports_item_ids: bool = True
    supports_explicit_prompt_cache_mode: bool = False
    # anthropic-messages
    force_adaptive_thinking: bool = False
    supports_eager_tool_input_streaming: bool = False
    allow_empty_signature: bool = False


# Known servers: the provider ids and hosts that name one, and how it differs.
_KNOWN: tuple[tuple[tuple[str, ...], JsonObject], ...] = (
    (
        ("openai", "api.openai.com"),
        {
            "supportsStore": True,
            "supportsDeveloperRole": True,
            "maxTokensField": "max_completion_tokens",
            "promptCacheKeyMode": "enabled",
        },
    ),
    (("anthropic", "api.anthropic.com"), {"supportsEagerToolInputStreaming": True}),
    (
        ("zai", "zai-api", "zai-coding-cn", "api.z.ai", "open.bigmodel.cn"),
        {"thinkingFormat": "zai", "supportsReasoningEffort": False, "acceptsOverflow": True},
    ),
    (
        ("deepseek", "api.deepseek.com"),
        {"thinkingFormat": "deepseek", "requiresReasoningContentOnAssistantMessages": True},
    ),
    (
        ("openrouter", "openrouter.ai"),
        {"thinkingFormat": "openrouter", "supportsMaxPrice": True, "sessionHeader": "x-session-id"},
    ),
    (("opencode", "opencode-go", "opencode.ai"), {"sessionHeader": "x-opencode-session"}),
    (
        ("fireworks", "api.fireworks.ai", "cloudflare-workers-ai", "baseten"),
        {"sendSessionAffinityHeaders": True},
    ),
    (("groq", "api.groq.com"), {"replaysReasoning": False}),
    (
        ("mistral", "api.mistral.ai"),
        {
            "requiresAssistantAfterToolResult": True,
            "requiresToolResultName": True,
            "replaysReasoning": False,
            "supportsUsageInStreaming": False,
            "toolCallIdFormat": "nine-alphanumerics",
        },
    ),
    (("generativelanguage.googleapis.com",), {"requiresThoughtSignatures": True}),
    (("xai", "api.x.ai"), {"supportsReasoningEffort": False}),
    (("local", "ollama", "llama.cpp"), {"requiresNonNullAssistantContent": True}),
)


def known_differences(provider: str, base_url: str, model_id: str) -> JsonObject:
    """The `compat` fields that a user need not write for a well-known server."""
    host = urlsplit(base_url).hostname
    found = next((row for name in (host, provider) for names, row in _KNOWN if name in names), {})
    is_claude = model_id.removeprefix("~").startswith("anthropic/")
    if found.get("thinkingFormat") == "openrouter" and is_claude:
        return {**found, "cacheControlFormat": "anthropic"}
    return found
