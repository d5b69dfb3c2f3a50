"""Reading session files, and writing them as another program would."""

import json
import os


def entries(path, kind=None):
    """The lines of a session after its header, or only those of one type."""
    lines = [json.loads(line) for line in path.read_bytes().split(b"\n")[1:] if line]
    return [line for line in lines if kind in (None, line["type"])]


def session_files(agent_dir):
    return sorted(agent_dir.glob("sessions/*/*.jsonl"))


def write_session(path, *lines, **header):
    """Each line is the child of the one before, unless it has a `parentId`."""
    stamp = {"timestamp": "2026-01-01T00:00:00.000Z"}
    written = [
        {"type": "session", "version": 3, "id": "made", "cwd": os.getcwd(), **stamp, **header}
    ]
    parent = None
    for number, line in enumerate(lines):
        written.append({"id": f"e{number}", "parentId": parent, **stamp, **line})
        parent = written[-1]["id"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in written))
    return path


def user(text, **fields):
    return {"type": "message", "message": {"role": "user", "content": text}, **fields}


def assistant(text, **fields):
    message = {"role": "assistant", "content": [{"type": "text", "text": text}], "usage": {}}
    message |= {"api": "openai-completions", "provider": "scripted", "model": "model"}
    return {"type": "message", "message": {**message, "stopReason": "stop"}, **fields}
