import random

import pytest

from dexter.autonomy.keepalive import marks
from dexter.autonomy.keepalive.roadmap import MAX_BYTES, Roadmap
from dexter.system.errors import InputError

BULLETS = ["- ", "* ", "+ ", "1. ", "12) ", "a. ", "iv) ", "(3) ", "1.2 ", "• ", "-", "", "-\t"]
NOISE = [
    "",
    "## A heading",
    "Some prose, with [ ] in it.",
    "- a plain bullet",
    "- [x](https://example.invalid) is a link",
    "```md\n- [ ] Z9: an example\n  check: false\n```",
    "~~~~\n~~~\n- [ ] Z8: still an example\n~~~~",
    "<!-- - [ ] Z7: later -->",
    "<!--\n- [ ] Z6: much later\n-->",
    "caf\udce9 in Latin-1",
]


def read(text):
    return Roadmap(text.encode(errors="surrogateescape"))


def ready(text):
    return [item.name for item in read(text).ready()]


def typed(chance):
    """A roadmap as somebody might type it, and each item's id, state, checks and parent."""
    lines, wanted, above, step = [], [], [], chance.choice(["  ", "    ", "\t", "   "])
    for number in range(chance.randint(1, 12)):
        del above[chance.randint(0, len(above)) :]
        if not above:
            lines += chance.sample(NOISE, 2)
        name, box = f"A{number}", chance.choice([" ", " ", "", "x", "X"])
        lead = chance.choice(["{}:", "**{}**:", "**{}:**", "`{}`:"]).format(name)
        rest = chance.choice(["", "  ", " <!-- why -->", " `BLOCKED: quoted`", " \u2028 日本"])
        lines.append(f"{step * len(above)}{chance.choice(BULLETS)}[{box}] {lead} do it{rest}")
        checks = (f"test -f {name}",) * chance.randint(0, 1)
        for check in checks:
            form = chance.choice(["check: {}", "Check: `{}`", "- check: {}", "**CHECK:** {}  "])
            lines += [""] * chance.randint(0, 1) + [step * (len(above) + 1) + form.format(check)]
        wanted.append((name, bool(box.strip()), checks, above[-1] if above else None))
        above.append(name)
    text = chance.choice(["", "\ufeff"]) + "\n".join(lines) + chance.choice(["", "\n"])
    return text.replace("\n", chance.choice(["\n", "\r\n", "\r"])), wanted


def states(roadmap):
    return [(item.key, item.done, item.blocked is not None) for item in roadmap.items]


def test_any_way_of_typing_gives_the_same_items_and_a_tick_changes_one_character():
    for seed in range(300):
        text, wanted = typed(random.Random(seed))
        roadmap = read(text)
        names = {item.line: item.id for item in roadmap.items}
        assert [(i.id, i.done, i.checks, names.get(i.parent)) for i in roadmap.items] == wanted
        for item in (item for item in roadmap.items if not item.done):
            before, after = roadmap.content, marks.ticked(roadmap, item)
            at = next(
                n for n, (old, new) in enumerate(zip(before, after, strict=False)) if old != new
            )
            assert after[at - 1 : at + 2] == b"[x]"
            assert before in (after[:at] + was + after[at + 1 :] for was in (b" ", b""))
            expected = [(key, done or key == item.key, no) for key, done, no in states(roadmap)]
            assert states(Roadmap(after)) == expected


def test_no_reason_can_do_more_than_block_its_item():
    pieces = [
        "`",
        "```",
        "-->",
        "<!--",
        "\n- [ ] B1: x",
        "\r",
        "(blocked-by: Q1)",
        "\x1b[2J",
        "\udc80",
    ]
    for seed in range(200):
        chance = random.Random(seed)
        roadmap = read(typed(chance)[0] + "\n- [ ] Last: one ` and <!-- unpaired")
        item = chance.choice(roadmap.items)
        after = Roadmap(marks.blocked(roadmap, item, "".join(chance.choices(pieces, k=5))))
        assert states(after) == [(key, done, key == item.key) for key, done, _ in states(roadmap)]
        assert not any(each.after for each in after.items)


def test_any_bytes_are_read_or_refused_in_a_sentence():
    pieces = [*BULLETS, *NOISE, "[ ]", "[x]", "\n", "\n  ", "check:", "A1:", "blocked-by: A1", "\0"]
    refusals = set()
    for seed in range(1000):
        chance = random.Random(seed)
        try:
            roadmap = read("".join(chance.choices(pieces, k=chance.randint(0, 25))))
        except InputError as error:
            refusals.add(str(error))
            continue
        for item in roadmap.ready():
            assert Roadmap(marks.ticked(roadmap, item)).find(item.key).done
    assert all(text.startswith("ROADMAP.md") and text.endswith(".") for text in refusals)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("- [ ] A2: b (blocked-by: A1)\n- [ ] A1: a", ["A1"]),
        ("- [ ] A2: b (Blocked by: a1, `A3`)\n- [X] A1: a\n- [x] A3: c", ["A2"]),
        ("- [ ] A2: b\n  - blocked-by: A1 and A3\n- [x] A1: a\n- [ ] A3: c", ["A3"]),
        ("- [ ] A2: b (blocked-by: A9)", []),
        ("- [ ] A2: explain `blocked-by: A9`", ["A2"]),
        ("- [ ] api: a\n- [ ] ui: b (blocked-by: api)", ["api"]),
        ("- [ ] Fix: a\n- [ ] Fix: b", ["Fix: a", "Fix: b"]),
        ("- [ ] A1: a BLOCKED: no\n- [ ] A2: b (blocked-by: A1)\n- [ ] A3: c", ["A3"]),
        ("- [ ] P1: whole\n  - [ ] C1: part\n  - [x] C2: part", ["C1"]),
        ("- [ ] P1: whole\n  - [x] C1: part", ["P1"]),
        ("- [ ] P1: whole (blocked-by: C1)\n  - [ ] C1: part", ["C1"]),
        ("- [ ] P1: whole (blocked-by: A1)\n  - [ ] C1: part\n- [ ] A1: a", ["A1"]),
        ("- [ ] P1: whole BLOCKED: later\n  - [ ] C1: part", []),
        ("- [ ]\n- [-] dropped\n> - [ ] quoted", []),
    ],
)
def test_what_is_ready(text, names):
    assert ready(text) == names


def test_indented_lines_belong_to_the_item():
    text = (
        "- [ ] A1: a\n  more\n\n  ```\ncheck: no\n  ```\n  - [ ] b\n  check: a\nprose\n  check: no"
    )
    first, second = read(text).items
    assert (first.checks, second.checks) == (("a",), ())
    assert "more" in first.body and "prose" not in first.body
    assert read("- [ ] a\ncheck: one\ncheck: two").items[0].checks == ("one", "two")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("- [x] A1: a\n\n- [ ] a1: b", "lines 1 and 3: both items have the id a1"),
        (
            "- [ ] A1: a (blocked-by: A2)\n- [ ] B1: b\n- [ ] A2: c (blocked-by: A1)",
            r"A1 \(line 1\), A2 \(line 3\) wait for each other",
        ),
        ("- [ ] A1: a (blocked-by: A1)", r"A1 \(line 1\) waits for itself"),
        ("- [ ] P1: a\n  - [ ] C1: b (blocked-by: P1)", "wait for each other"),
        ("- [ ] a\n  check:", "line 2: put the command"),
        ("- [ ] a\n```\n- [ ] b", "line 2: this code fence is never closed"),
        ("<!--\n- [ ] b", "line 1: this comment is never closed"),
        ("- [ ] a\n" * 5001, "line 5001: a roadmap holds up to"),
        ("a" * (MAX_BYTES + 1), "larger than 1 MB"),
        ("-\0 \0[\0", "UTF-16"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_reported_with_its_lines(text, told):
    with pytest.raises(InputError, match=told):
        read(text)


@pytest.mark.parametrize("piece", ["`", "<!--", " ", "(blocked-by: ", "1.", "- ", "*"])
def test_a_long_line_does_not_hang_the_parser(piece):
    line = piece * (200_000 // len(piece))
    assert len(read(f"- [ ] a {line} -->\n  b{line}\n  check: x{line}\n{line}x ` -->").items) == 1


def test_marks_are_carried_over_to_the_users_version_unless_the_item_was_reworded():
    base = b"- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d BLOCKED: old\n"
    ours = b"- [x] a\n- [ ] b BLOCKED: why\n- [x] c\n- [ ] d BLOCKED: old\n"
    theirs = b"- [ ] new\r\n* [ ] b\r\n* [ ] a\r\n- [ ] c, and more\r\n- [ ] d\r\n"
    assert marks.blended("ROADMAP.md", base, ours, theirs) == (
        b"- [ ] new\r\n* [ ] b BLOCKED: why\r\n* [x] a\r\n- [ ] c, and more\r\n- [ ] d\r\n"
    )
    assert marks.blended("ROADMAP.md", base, ours + b"- [ ] e\n", theirs) is None
    assert marks.blended("TODO.md", base, ours, theirs) is None


@pytest.mark.parametrize(
    "rest",
    [" [blocked-by: A1, A2]", "\n  **Blocked by:**\n    - A1\n    - `A2`\n  See also:\n    - A9"],
)
def test_ids_may_stand_in_brackets_or_in_a_list(rest):
    assert Roadmap(f"- [ ] B1: it{rest}\n".encode()).items[0].after == ("A1", "A2")


def test_a_check_in_backticks_never_reaches_the_shell_with_them():
    def checks(written):
        return Roadmap(f"- [ ] it\n  check: {written}\n".encode()).items[0].checks

    assert checks("`make test`.") == ("make test",)
    assert checks("`` test `id -u` = 0 ``") == ("test `id -u` = 0",)
    for written in ("`make a` && `make b`", "`make test` (fast)", "`make test"):
        with pytest.raises(InputError, match="line 2: put only one command"):
            checks(written)
