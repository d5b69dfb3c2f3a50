"""Reading what the scripted server received, in either protocol."""


def text_of(content):
    if isinstance(content, list):
        return "\n\n".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


def system_prompt(request):
    first = request.json["messages"][0]
    leading = first["content"] if first["role"] in ("system", "developer") else ""
    return text_of(request.json.get("system", leading))


def tool_names(request):
    return [tool.get("function", tool)["name"] for tool in request.json.get("tools", ())]


def user_texts(request):
    texts = (text_of(m["content"]) for m in request.json["messages"] if m["role"] == "user")
    return [text for text in texts if text]


def tool_results(request):
    """The text of every tool result, in order."""
    results = []
    for message in request.json["messages"]:
        parts = message["content"] if isinstance(message["content"], list) else []
        holders = [message] if message["role"] == "tool" else []
        holders += [part for part in parts if part["type"] == "tool_result"]
        results += [text_of(holder["content"]) for holder in holders]
    return results
