"""A program's arguments, as getopt would divide them."""

from dexter.guard.shell.marks import Word


class Options:
    """`valued` names, with spaces between, the options that take a value. With `leading`, the
    first operand ends the options, as for a program that runs another."""

    def __init__(self, words: list[Word], valued: str = "", leading: bool = False) -> None:
        self.given: list[tuple[str, Word | None]] = []
        self.operands: list[Word] = []
        takes, rest = valued.split(), iter(words)
        for word in rest:
            value = word.value
            if value == "--":
                self.operands += rest
            elif not value.startswith("-") or value == "-":
                self.operands.append(word)
                if leading:
                    self.operands += rest
            elif value.startswith("--") or value in takes:
                name, equals, _ = value.partition("=")
                following = next(rest, None) if value in takes else None
                self.given.append((name, word.after(len(name) + 1) if equals else following))
            else:
                for end, letter in enumerate(value[1:], 2):
                    if f"-{letter}" in takes:
                        attached = word.after(end) if value[end:] else next(rest, None)
                        self.given.append((f"-{letter}", attached))
                        break
                    self.given.append((f"-{letter}", None))

    def has(self, names: str) -> bool:
        return any(_among(name, names) for name, _ in self.given)

    def values(self, names: str) -> list[Word]:
        return [word for name, word in self.given if word is not None and _among(name, names)]


def _among(given: str, names: str) -> bool:
    """A long option may be cut short."""
    return f" {given}{'' if given.startswith('--') else ' '}" in f" {names} "
