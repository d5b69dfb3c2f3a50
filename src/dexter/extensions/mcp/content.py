"""What a server returns, as a tool's output. The dispatch caps it and checks its images."""

import base64
from collections.abc import Iterable

from mcp import types

from dexter.agent.tool import ToolContext, ToolOutput
from dexter.agent.truncation import Spill, too_large
from dexter.ai.messages import Image
from dexter.system import jsontext

Part = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents
_SHOWN_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_IMAGES = 8


def output_of(result: types.CallToolResult, context: ToolContext) -> ToolOutput:
    """The text usually repeats the structured content, so the model gets that only without one.
    The dispatch does not cap details, which go into the session and into events."""
    (text, images), data = combined(result.content), result.structured_content
    said = any(isinstance(part, types.TextContent) and part.text.strip() for part in result.content)
    if data is not None and not said:
        text = f"{jsontext.dumps(data)}\n{text}".strip()
    details = None if data is None else {"structuredContent": data}
    if details and len(jsontext.encode(data)) > context.max_bytes:
        if context.for_program:
            refusal = too_large("The call ran, but its output", context.max_bytes)
            return ToolOutput(refusal, is_error=True)
        details = None
    return ToolOutput(
        text or "(no output)" * (not images),
        images=images,
        details=details,
        is_error=result.is_error,
    )


def combined(parts: Iterable[Part]) -> tuple[str, tuple[Image, ...]]:
    texts, images = [], list[Image]()
    for given in parts:
        match part := given.resource if isinstance(given, types.EmbeddedResource) else given:
            case types.TextContent() | types.TextResourceContents():
                texts.append(part.text)
            case types.ResourceLink():
                texts.append(describe(part.uri, part))
            case _:
                data = part.blob if isinstance(part, types.BlobResourceContents) else part.data
                if part.mime_type in _SHOWN_IMAGES and len(images) < MAX_IMAGES:
                    images.append(Image(data, part.mime_type))
                else:
                    texts.append(_saved(data, part.mime_type or "binary"))
    return "\n".join(texts), tuple(images)


def describe(uri: str, resource: types.Resource | types.ResourceTemplate) -> str:
    about = ": ".join(filter(None, [resource.name, resource.description]))
    return f"Resource {uri} ({about})"


def _saved(encoded: str, kind: str) -> str:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return f"({kind} data is left out: it is not base64.)"
    spill = Spill()
    spill.write(data)
    return f"({kind} data: {spill.close().partition('; ')[2]})"
