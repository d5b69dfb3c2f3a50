"""Troy's answers as lines for the model, and its elements in the policy's terms."""

from dexter.extensions.kit.consent import Control
from dexter.extensions.kit.troy.bridge import Answer
from dexter.system import jsontext
from dexter.system.text import one_line

ELEMENT_LISTS = ("interactive", "elements", "items", "matches")
_LABELS = ("ariaLabel", "label", "text", "placeholder", "name")
_BUTTONS = ("submit", "image", "button", "reset")
_UNTYPED = (*_BUTTONS, "checkbox", "radio", "file", "range", "color")
_OUTCOMES = ("changed", "pageChanged", "reasons", "selected", "matched", "atBottom", "url")


def control(element: Answer) -> Control:
    tag, kind = element.text("tag").lower(), element.text("type").lower()
    words = [element.text(name) for name in _LABELS[:3]]
    words += [element.text("value")] * (tag == "input" and kind in _BUTTONS)
    label = " ".join(dict.fromkeys(filter(None, words)))
    if tag == "textarea" or (tag == "input" and kind not in _UNTYPED) or _is(element, "editable"):
        searches = kind == "search" or element.text("role") == "searchbox"
        return Control(label or element.text(*_LABELS), "search" if searches else "text")
    return Control(label, "other", element.text("href"), _is(element, "defaultSubmit"))


def page(answer: Answer) -> str:
    """Of a read, a search or a text. The elements come first, since acting needs them."""
    lines = [f"Title: {one_line(title)}" for title in [answer.text("title")] if title]
    lines += map(_element, answer.rows(*ELEMENT_LISTS))
    if text := answer.text("textPreview", "text", "content"):
        lines += ["", text]
    return "\n".join(lines) or "Nothing was found."


def left_out(answer: Answer) -> str:
    """What Troy itself has cut, and the way to it."""
    count, preview = answer.fields.get("characterCount"), answer.text("textPreview")
    if _is(answer, "truncated") or _is(answer, "interactiveTruncated"):
        return "Troy cut this short. Use find for an element, and text with a ref for a part."
    if isinstance(count, int) and count > len(preview):
        return "The page has more text: use the action text."
    return ""


def outcome(answer: Answer) -> str:
    known = {name: answer.fields[name] for name in _OUTCOMES if name in answer.fields}
    return f"done {jsontext.dumps(known)}" if known else "done"


def memories(answer: Answer) -> str:
    lines = [
        f"- page {_quoted(row.text('title'))} {row.text('url')}: {one_line(row.text('excerpt'))}"
        for row in answer.rows("pages")
    ]
    lines += [f"{_element(row)} on {row.text('pageUrl')}" for row in answer.rows("elements")]
    lines += [
        f"- {row.text('kind')} {_quoted(row.text('text'))} led from {row.text('fromUrl')} to "
        + row.text("toUrl")
        for row in answer.rows("paths")
    ]
    return "\n".join(lines) or "Nothing is remembered of that."


def _element(element: Answer) -> str:
    hidden = _is(element, "valueRedacted") or element.text("type").lower() == "password"
    parts = ["-", one_line(element.text("role", "tag"), 30), _quoted(element.text(*_LABELS))]
    parts += [f"[ref={one_line(ref, 20)}]" for ref in [element.text("ref")] if ref]
    parts += [f"[{state.lower()}]" for state in ("disabled", "readOnly") if _is(element, state)]
    parts += [f"[url={one_line(href)}]" for href in [element.text("href")] if href]
    value = "(hidden)" if hidden else one_line(element.text("value"))
    return " ".join(parts) + f": {value}" * bool(value)


def _quoted(text: str) -> str:
    return jsontext.dumps(one_line(text))


def _is(answer: Answer, name: str) -> bool:
    return bool(answer.fields.get(name))
