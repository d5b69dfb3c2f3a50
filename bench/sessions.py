"""A long session file, in which a model has read one file after another."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

RESULT_LINES = 60


def write_session(path: Path, cwd: Path, size: float, messages: float) -> None:
    """Until it has that many bytes or that many messages."""
    stamp = {"timestamp": "2026-01-01T00:00:00.000Z"}
    with path.open("w") as file:
        header = {"type": "session", "version": 3, "id": "bench", "cwd": str(cwd), **stamp}
        print(json.dumps(header), file=file)
        parent = None
        for number, message in enumerate(_messages()):
            if (file.tell() > size or number >= messages) and message["role"] == "assistant":
                return
            entry = {"type": "message", "id": f"{number:08x}", "parentId": parent, **stamp}
            print(json.dumps({**entry, "message": {**message, "timestamp": 1}}), file=file)
            parent = entry["id"]


def _messages() -> Iterator[dict[str, object]]:
    yield {"role": "user", "content": "Read the project."}
    counts = {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}
    usage = {**counts, "totalTokens": 2, "cost": {**counts, "total": 2}}
    origin = {"api": "openai-completions", "provider": "scripted", "model": "model"}
    for turn in itertools.count():
        id = f"call_{turn}"
        call = {"type": "toolCall", "id": id, "name": "read", "arguments": {"path": f"{turn}.py"}}
        ending = {"usage": usage, "stopReason": "toolUse"}
        yield {"role": "assistant", "content": [call], **origin, **ending}
        lines = (
            f'    value_{n} = compute("file {turn}", line={n})  # é\n' for n in range(RESULT_LINES)
        )
        result = {"content": [{"type": "text", "text": "".join(lines)}], "isError": False}
        yield {"role": "toolResult", "toolCallId": id, "toolName": "read", **result}
