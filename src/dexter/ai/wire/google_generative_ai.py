"""Google's Gemini API: `streamGenerateContent`."""

import re
from urllib.parse import quote

from dexter.ai import failures
from dexter.ai.failures import Fault, ModelError
from dexter.ai.messages import Image, Text, Thinking, ToolCall, ToolResultMessage, Usage, text_of
from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.reply import Kind, Reply, token_count
from dexter.ai.wire import ANSWER_TOKENS, IMAGES_FOLLOW, UNSIGNED_CALL, Tuning, Wire, base
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

_BEFORE_GEMINI_3 = re.compile(r"gemini-(?:live-)?[12]\b|gemma-?[23]|robotics-er-1", re.IGNORECASE)
"""These think on a budget, and know no call ids, no images in results and no signature checks."""
_MIN_THINKING_BUDGET = 512
_CUT_STOP = ("MAX_TOKENS", "CONTINUATION")
_SLIPS = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL")
_BLOCKS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_FAILED_STOP = {
    **dict.fromkeys((*_SLIPS, "TOO_MANY_TOOL_CALLS"), Fault.SLIP),
    **dict.fromkeys((*_BLOCKS, "MODEL_ARMOR", "ESCALATION", "PUP_LIMITED_DISABLED"), Fault.FATAL),
    "MISSING_THOUGHT_SIGNATURE": Fault.SIGNATURE,
    "OTHER": Fault.TRANSIENT,
}


def method_url(root: str, model: Model) -> str:
    name = quote(model.id.removeprefix("models/"), safe="")
    return f"{root}/models/{name}:streamGenerateContent?alt=sse"


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    body: JsonObject = {"generationConfig": tuning.sampling(model)}
    if prompt.system:
        body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
    if prompt.tools:
        # `parameters` would take only a part of JSON Schema.
        declared = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
            for t in prompt.tools
        ]
        body["tools"] = [{"functionDeclarations": declared}]
    if model.reasoning:
        body["generationConfig"]["thinkingConfig"] = _thinking(model, tuning)
    return body


def _thinking(model: Model, tuning: Tuning) -> JsonObject:
    if tuning.thinking == "off":
        return {"thinkingBudget": 0}
    if _BEFORE_GEMINI_3.search(model.id):
        return {"includeThoughts": True, "thinkingBudget": tuning.budget}
    return {"includeThoughts": True, "thinkingLevel": str(tuning.effort(model)).upper()}


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    """The limit covers thinking too."""
    config = fields.get("generationConfig", {}) | {"maxOutputTokens": tokens}
    config.pop("candidateCount", None)
    if budget := config.get("thinkingConfig", {}).get("thinkingBudget"):
        fitted = min(budget, max(tokens - ANSWER_TOKENS, _MIN_THINKING_BUDGET))
        config["thinkingConfig"] = config["thinkingConfig"] | {"thinkingBudget": fitted}
    fields["generationConfig"] = config


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    modern = not _BEFORE_GEMINI_3.search(model.id)
    reply = [_part(block, modern) for block in exchange.reply if not _is_empty_thought(block)]
    if modern and (first := next((part for part in reply if "functionCall" in part), None)):
        first.setdefault("thoughtSignature", UNSIGNED_CALL)
    said = [*(() if modern else exchange.shown), *exchange.said]
    turns = (
        ("model", reply),
        ("user", [_response(result, modern) for result in exchange.results]),
        ("user", [_part(block, modern) for block in said]),
    )
    return [{"role": role, "parts": parts} for role, parts in turns if parts]


def _is_empty_thought(block: Text | Thinking | ToolCall) -> bool:
    return isinstance(block, Thinking) and not (block.thinking or block.thinking_signature)


def _part(block: Text | Image | Thinking | ToolCall, modern: bool) -> JsonObject:
    part: JsonObject
    match block:
        case Image():
            return {"inlineData": {"mimeType": block.mime_type, "data": block.data}}
        case Text():
            part, signature = {"text": block.text}, block.text_signature
        case Thinking():
            part, signature = {"text": block.thinking, "thought": True}, block.thinking_signature
        case ToolCall():
            call = {"name": block.name, "args": block.arguments}
            part = {"functionCall": call | ({"id": block.id} if modern else {})}
            signature = block.thought_signature
    return part | ({"thoughtSignature": signature} if signature else {})


def _response(result: ToolResultMessage, modern: bool) -> JsonObject:
    said = {"error" if result.is_error else "output": text_of(result.content) or IMAGES_FOLLOW}
    response: JsonObject = {"name": result.tool_name, "response": said}
    if modern:
        response["id"] = result.tool_call_id
        if images := [_part(b, modern) for b in result.content if isinstance(b, Image)]:
            response["parts"] = images
    return {"functionResponse": response}


class _ChunkDecoder:
    over = False  # usage may follow the finish reason, and no event marks the end

    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    def feed(self, event: JsonObject) -> bool:
        reply = self._reply
        if event.get("error"):
            raise failures.from_payload(event)
        self._take_usage(event.get("usageMetadata"))
        if reason := (event.get("promptFeedback") or {}).get("blockReason"):
            raise ModelError(f"The prompt was blocked ({one_line(str(reason))})", Fault.FATAL)
        candidate = (event.get("candidates") or [{}])[0]
        for part in (candidate.get("content") or {}).get("parts") or ():
            self._take_part(part)
        if reason := candidate.get("finishReason"):
            reply.stop(reason, _CUT_STOP)
        reply.usage_final = bool(reply.usage.prompt and reply.raw_stop_reason)
        return bool(candidate)

    def end(self, said_done: bool) -> bool:
        self._reply.check_stop(_FAILED_STOP)
        return bool(self._reply.raw_stop_reason)

    def _take_part(self, sent: JsonObject) -> None:
        reply, signature = self._reply, sent.get("thoughtSignature") or ""
        kind: Kind = "thinking" if sent.get("thought") else "text"
        if call := sent.get("functionCall"):
            part = reply.add_call(call.get("id") or "", call.get("name") or "", call.get("args"))
            reply.sign(part, signature)
            reply.close(part)
        elif signature:
            if reply.parts and reply.parts[-1].signature:  # a block holds one signature
                reply.end_prose()
            reply.sign(reply.say(kind, sent.get("text") or ""), signature)
        elif sent.get("text"):
            reply.say(kind, sent["text"])

    def _take_usage(self, usage: JsonObject | None) -> None:
        if prompt := token_count(usage, "promptTokenCount"):
            read = min(prompt, token_count(usage, "cachedContentTokenCount"))
            fresh = prompt - read + token_count(usage, "toolUsePromptTokenCount")
            thoughts = token_count(usage, "thoughtsTokenCount")
            output = token_count(usage, "candidatesTokenCount") + thoughts
            self._reply.usage = Usage(fresh, output, read, reasoning=thoughts)


WIRE = Wire(
    url=lambda model: method_url(base(model), model),
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=_ChunkDecoder,
    headers=lambda key: {"x-goog-api-key": key} if key else {},
    history=("contents",),
)
