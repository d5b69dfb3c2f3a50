"""Mistral's chat completions. They stream like OpenAI's, but refuse many of its fields."""

from dexter.ai.model import Model
from dexter.ai.prompt import Exchange, Prompt
from dexter.ai.wire import BRIDGE, Tuning, Wire, under_v1
from dexter.ai.wire.openai_completions import function_call, user_content
from dexter.ai.wire.openai_completions_stream import ChunkDecoder
from dexter.system.jsontext import JsonObject


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    body: JsonObject = {"model": model.id, "stream": True}
    if prompt.system:
        body["messages"] = [{"role": "system", "content": prompt.system}]
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
    if tuning.cache != "none" and tuning.session_id:
        body["prompt_cache_key"] = tuning.session_id
    if model.reasoning and model.thinking_level_map:
        if effort := tuning.effort(model):
            body["reasoning_effort"] = effort
    elif model.reasoning and tuning.thinking != "off":  # Magistral knows no levels
        body["prompt_mode"] = "reasoning"
    return body | tuning.sampling(model)


def _limit_output(model: Model, fields: JsonObject, tokens: int) -> None:
    fields.pop("n", None)
    fields["max_tokens"] = tokens


def _messages(model: Model, exchange: Exchange, mark: JsonObject | None) -> list[JsonObject]:
    sent = [_assistant(exchange)] if exchange.reply else []
    for result in exchange.results:
        answer = {"role": "tool", "tool_call_id": result.tool_call_id, "name": result.tool_name}
        sent.append({**answer, "content": user_content(result.content)})
    if exchange.results and exchange.said:
        sent.append({"role": "assistant", "content": BRIDGE})
    if exchange.said:
        sent.append({"role": "user", "content": user_content(exchange.said)})
    return sent


def _assistant(exchange: Exchange) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": exchange.text}
    # The server takes one block of thinking in a message.
    if thinking := "".join(block.thinking for block in exchange.thoughts):
        thought: JsonObject = {"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}
        if signature := exchange.thoughts[-1].thinking_signature:
            thought["signature"] = signature
        answer = [{"type": "text", "text": exchange.text}] if exchange.text else []
        message["content"] = [thought, *answer]
    if exchange.calls:
        message["tool_calls"] = [function_call(call) for call in exchange.calls]
    return message


WIRE = Wire(
    url=lambda model: f"{under_v1(model)}/chat/completions",
    fields=_fields,
    messages=_messages,
    limit_output=_limit_output,
    decoder=ChunkDecoder,
    root=under_v1,
    session_header="x-affinity",
    call_ids="nine-alphanumerics",
)
