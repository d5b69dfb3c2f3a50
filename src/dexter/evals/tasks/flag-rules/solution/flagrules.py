import re
import zlib

VERSION = r"[0-9]+(\.[0-9]+)*"
CONDITION = rf"flag \S+ is \S+|rollout (100|[0-9]?[0-9])|\S+ (is|in) \S+|\S+ (>=|<) {VERSION}"


class ConfigError(Exception):
    def __init__(self, line, problem):
        super().__init__(f"line {line}: {problem}")
        self.line = line


def version(text):
    parts = [int(part) for part in text.split(".")]
    while parts and not parts[-1]:
        parts.pop()
    return parts


class Flags:
    def __init__(self, rules):
        """Each flag's rules are (value, line, conditions), and the last is its default."""
        self.rules = rules

    def holds(self, words, flag, user):
        if words[0] == "flag":
            return self.value(words[1], user) == words[3]
        if words[0] == "rollout":
            return "id" in user and zlib.crc32(f"{flag}:{user['id']}".encode()) % 100 < int(
                words[1]
            )
        attribute, operator, wanted = words
        if operator in ("is", "in"):
            return user.get(attribute) in (wanted.split(",") if operator == "in" else [wanted])
        if not re.fullmatch(VERSION, user.get(attribute, "")):
            return False
        return (version(user[attribute]) < version(wanted)) == (operator == "<")

    def explain(self, flag, user):
        return next(
            (value, line)
            for value, line, conditions in self.rules[flag]
            if all(self.holds(words, flag, user) for words in conditions)
        )

    def value(self, flag, user):
        return self.explain(flag, user)[0]


def check_prerequisites(rules, path):
    for _, line, conditions in rules[path[-1]]:
        for needed in (words[1] for words in conditions if words[0] == "flag"):
            if needed in path or needed not in rules:
                raise ConfigError(line, f"{needed} is unknown or needs itself")
            check_prerequisites(rules, [*path, needed])


def parse(text):
    rules, current = {}, None
    for line, raw in enumerate(text.splitlines(), 1):
        words = raw.split()
        if not words or words[0].startswith("#"):
            continue
        conditions = " ".join(words[2:]).split(" and ")
        if len(words) == 4 and words[::2] == ["flag", "="] and words[1] not in rules:
            current = rules[words[1]] = [(words[3], line, [])]
        elif (
            current and words[1:2] == ["if"] and all(re.fullmatch(CONDITION, c) for c in conditions)
        ):
            current.insert(-1, (words[0], line, [condition.split() for condition in conditions]))
        else:
            raise ConfigError(line, "this is neither a new flag nor a rule of one")
    for flag in rules:
        check_prerequisites(rules, [flag])
    return Flags(rules)
