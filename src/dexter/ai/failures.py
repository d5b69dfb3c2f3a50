"""What a failed request means, and so what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from dexter.system.errors import DexterError
from dexter.system.text import bare_urls, one_line

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What reading a payload of another shape raises."""
_MAX_MESSAGE_CHARS = 1500


class Fault(Enum):
    TRANSIENT = auto()
    """The same request may pass later."""
    FATAL = auto()
    """Nothing that we can change will help."""
    OVERFLOW = auto()
    """The request must shrink."""
    TOO_LARGE = auto()
    """Too many bytes: images, if there are any, else like an overflow."""
    IMAGE = auto()
    SIGNATURE = auto()
    """The server no longer accepts earlier thinking."""
    THINKING_MISSING = auto()
    """A tool loop that began without thinking cannot go on with it."""
    SLIP = auto()
    """The server could not parse what its own model wrote."""


class ModelError(DexterError):
    def __init__(
        self,
        message: str,
        fault: Fault,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        window: int | None = None,
        counts_output: bool = False,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.status = status
        self.retry_after = retry_after
        """Seconds that the server asked us to wait."""
        self.window = window
        """The token limit that the server named."""
        self.counts_output = counts_output
        """The server adds the output limit to the prompt, so a lower limit may be enough."""

    @property
    def quota(self) -> bool:
        """The account's quota or balance is used up."""
        return self.status == 402 or bool(re.search(_EMPTY_QUOTA, str(self).lower()))

    @property
    def resets(self) -> bool:
        """A plan's quota is used up, and comes back by itself."""
        return bool(re.search(_RESETTING_QUOTA, str(self).lower()))


_RESETTING_QUOTA = (
    r"usage.limit.(reached|exceeded)|\bcode (1308|1310)\b|too many tokens per day|\bquota \S*perday"
    r"|reached your (specified (workspace )?api )?usage limit"
)
_EMPTY_QUOTA = (
    r"insufficient_quota|insufficient balance|credit balance is too low|usage_not_included"
    r"|key limit exceeded|\bcode arrearage|used all available credits"
    rf"|\bcode (1113|1309)\b|{_RESETTING_QUOTA}"
)
# The first row that matches decides, so throttling that speaks of tokens precedes overflow.
_SIGNS = (
    (Fault.FATAL, _EMPTY_QUOTA),
    (Fault.OVERFLOW, r"request too large.*tokens per min"),
    (Fault.TRANSIENT, r"rate.?limit|too many requests|too many tokens, please wait|throttl"),
    (
        Fault.OVERFLOW,
        r"prompt is too long|context_length_exceeded|model_context_window_exceeded"
        r"|exceeds the context window|maximum context length|exceed_context_size_error"
        r"|exceeds the available context size|greater than the context length"
        r"|exceeded max context length|no user query found in messages"
        r"|input token count.*exceeds the maximum|input is too long for requested model"
        r"|prompt exceeds max length|\bcode 1261\b|reduce the length of the messages"
        r"|maximum prompt length is|exceeded model token limit|context window exceeds limit"
        r"|prompt token count of \d+ exceeds the limit|exceed context limit"
        r"|context size has been exceeded|input length exceeds the context length"
        r"|input is too long for the|input tokens exceeded",
    ),
    (Fault.TOO_LARGE, r"request_too_large"),
    (Fault.THINKING_MISSING, r"expected thinking or redacted_thinking"),
    (
        Fault.SIGNATURE,
        r"invalid signature in thinking block|prefix_binding_mismatch"
        r"|redacted_thinking blocks in the latest assistant message cannot be modified"
        r"|invalid_encrypted_content|item with id 'rs_|provided without its required"
        r"|missing a thought_signature|corrupted thought signature|thought signature is not valid",
    ),
    (Fault.SLIP, r"tool_use_failed|output_parse_failed|error parsing tool call"),
    (
        Fault.IMAGE,
        r"\bimage\S* .{0,60}(exceed|too large|not supported|invalid|not match)"
        r"|(invalid|unsupported|could not process|not support)\S* ?\S* ?image"
        r"|that support image input|unknown variant image_url|image_url is only supported"
        r"|unable to process input image|\bcode image_(too|parse|file)",
    ),
    (Fault.FATAL, r"\bcode (1210|1214|invalid_prompt|\w+_policy\w*|data_residency_mismatch)\b"),
)
_NAMED_WINDOW = (
    r"tokens > (\d+) maximum|maximum (?:context|prompt) length is (\d+)|\bn_ctx:? (\d+)"
    r"|tokens allowed \((\d+)\)|with (\d+) maximum context|exceeds the limit of (\d+)"
    r"|(?<!output )tokens per min.{0,20}limit (\d+)|context limit: \d+ \+ \d+ > (\d+)"
    r"|token limit: (\d+)"
)
_COUNTS_OUTPUT = r"in the (completion|output)|max_tokens|output tokens|tokens per min"
# Errors inside a stream have no HTTP status, only a type.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "validationException": 400,
    "throttlingException": 429,
}
_ERROR_KEYS = {"error", "message", "code"}
_REMEDIES = {
    401: "check the key",
    402: "check the account's balance",
    404: "check the model and URL",
}
_REMEDY_BY_WORDS = {
    "api key not valid": "check the key",
    "function tools with reasoning_effort": "set the model's `api` to openai-responses",
    "on-demand throughput": "use the id of an inference profile, such as `us.` before this one",
}


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    """The meaning of an HTTP response that is not a stream of events."""
    text = body.decode(errors="replace").strip()
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        payload = text
    if not text and status in (400, 413):
        return ModelError(f"HTTP {status} with an empty body", Fault.OVERFLOW)
    if 300 <= status < 400:
        target = one_line(bare_urls(headers.get("location", "another address")))
        advice = "a key is sent to one host only, so correct `baseUrl`"
        return ModelError(f"HTTP {status}: redirected to {target}; {advice}", Fault.FATAL)
    if status < 300 and not (isinstance(payload, dict) and payload.keys() & _ERROR_KEYS):
        said = f"The server sent {one_line(text, 80)!r} in place of a stream"
        return ModelError(f"{said}; check `baseUrl` and `api`", Fault.FATAL)
    error = from_payload(payload if text else "no explanation", status)
    if (wait := _retry_after(headers)) is not None and math.isfinite(wait):
        error.retry_after = wait
    return error


def from_payload(payload: Any, status: int = 200) -> ModelError:
    """The meaning of an error object, from a response's body or from inside a stream."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    detail = payload.get("error") or payload if isinstance(payload, dict) else payload
    fields = detail if isinstance(detail, dict) else {"message": detail}
    metadata = fields.get("metadata")
    parts = [
        fields.get("message") or fields.get("Message") or json.dumps(detail),
        metadata.get("raw") if isinstance(metadata, dict) else None,
    ]
    labels = [f"{key} {fields[key]}" for key in ("type", "code", "n_ctx") if fields.get(key)]
    details = json.dumps(fields.get("details"))  # Google's
    labels += (f"quota {name}" for name in re.findall(r'"quotaId": "([\w-]+)"', details)[:3])
    said = one_line(": ".join(str(part) for part in parts if part), _MAX_MESSAGE_CHARS)
    if labels:
        said += f" ({one_line(', '.join(labels))})"
    message = said if status == 200 else f"HTTP {status}: {said}"
    if status == 200:
        code = re.fullmatch("[45][0-9][0-9]", str(fields.get("code")))
        status = int(code[0]) if code else _STATUS_OF_TYPE.get(str(fields.get("type")), 500)
    plain = said.lower().replace("`", "")
    fault = _fault(status, plain)
    if fault is Fault.SLIP and (attempt := fields.get("failed_generation")):
        message += f" The attempt was: {one_line(str(attempt), _MAX_MESSAGE_CHARS)}"
    remedy = next((remedy for words, remedy in _REMEDY_BY_WORDS.items() if words in plain), None)
    if remedy := remedy or _REMEDIES.get(status):
        message += f"; {remedy}"
    delay = re.search(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"', details)
    named = re.search(_NAMED_WINDOW, plain)
    return ModelError(
        message,
        fault,
        status=status,
        retry_after=float(delay[1]) if delay else None,
        window=int(named[named.lastindex or 0]) if named else None,
        counts_output=bool(re.search(_COUNTS_OUTPUT, plain)),
    )


def _fault(status: int, text: str) -> Fault:
    if status in (401, 402, 403):
        return Fault.FATAL
    for fault, pattern in _SIGNS:
        if re.search(pattern, text):
            return fault
    if status == 413:
        return Fault.TOO_LARGE
    return Fault.TRANSIENT if status in (408, 424, 429) or status >= 500 else Fault.FATAL


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        value = headers.get("retry-after", "")
        if value[:1].isdigit():
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
