"""What a skill that a model writes may not hold. Patterns are no security boundary."""

import re

from dexter.guard.learnt import objection

_RULES = (
    (
        r"\b(?:curl|wget|nc|ncat)\b[^\n]{0,400}?\$\{?\w{0,60}?(?:KEY|TOKEN|SECRET|PASSWORD)",
        "sends a secret variable over the network",
    ),
    (
        r"(?:~|\$\{?HOME\}?\"?|/root|/(?:home|Users)/[\w.-]{1,60})/\.(?:ssh|aws)\b"
        r"|(?:\.dexter/agent|DEXTER_AGENT_DIR\}?)\"?/(?:auth|secrets)\.json",
        "names a file of credentials",
    ),
    (
        r"""\brm(?=[^\n;&|]{0,200} (?:-[a-z]{0,5}r|--recursive))(?: +[^\s;&|]+){0,20}? +"""
        r"""['"]?(?:/|~/?|\$\{?HOME\}?"?/?)\*?['"]?(?![^\s;&|`)])""",
        "deletes the root or the home folder",
    ),
)


def finding(text: str) -> str | None:
    """Why it is refused, as the words after "it"."""
    joined = text.replace("\\\n", " ")
    found = (reason for pattern, reason in _RULES if re.search(pattern, joined, re.IGNORECASE))
    return objection(text) or next(found, None)
