import itertools
import random
import re

import pytest

from dexter.extensions.kit.browser.outline import Outline, changes, excerpt

URL = "https://shop.test/"


def node(role, ref, *children, **fields):
    return {"role": role, "ref": ref, "children": children, **fields}


def rows(names, elements, editable=False):
    """A button for each name, in a row that shows the name as text or in a field."""

    def row(name, n):
        label = node("textbox", f"e{n}1", text=name) if editable else name
        return node("generic", f"e{n}2", label, node("button", f"e{n}3", name="Drop"))

    return [node("list", "e1", *map(row, names, elements))]


def buttons(outline):
    return re.findall(r'"Drop" \[ref=(e\d+)', "\n".join(outline.lines()))


@pytest.mark.parametrize("seed", range(30))
def test_a_ref_never_leads_to_another_row(seed):
    rng, outline, fresh, meant = random.Random(seed), Outline(itertools.count(1)), 10, {}
    editable = seed % 3 == 0
    for _ in range(20):
        names = rng.sample(["Ann", "Bob", "Cy", "Di", "Ed"], rng.randint(2, 5))
        fresh += rng.choice([0, 10])  # the elements are reused in their order, or all replaced
        outline.update(rows(names, itertools.count(fresh), editable), URL)
        for name, ref in zip(names, buttons(outline), strict=True):
            assert meant.setdefault(ref, name) == name


@pytest.mark.parametrize(
    ("before", "after", "url", "kept"),
    [
        (rows(["Ann", "Bob"], [2, 3]), rows(["Ann", "Bob"], [4, 5]), URL, True),
        (rows(["Ann", "Bob"], [2, 3]), rows(["Ann", "Bob"], [4, 5]), URL + "other", False),
        (rows(["Ann", "Ann"], [2, 3]), rows(["Ann", "Ann"], [4, 5]), URL, False),
        (rows(["Ann", "Bob"], [2, 3]), rows(["Bob"], [2]), URL, False),
        (rows(["Ann"], [2]), rows(["Bob"], [3]), URL, False),
        (rows(["Ann"], [2], True), rows(["Bob"], [3], True), URL, False),
        (rows(["Count 1"], [2]), rows(["Count 2"], [2]), URL, True),
        ([node("button", "e2", name="Drop")], [node("button", "f1e2", name="Drop")], URL, False),
    ],
)
def test_a_ref_passes_on_only_to_the_one_element_that_is_like_it(before, after, url, kept):
    outline = Outline(itertools.count(1))
    outline.update(before, URL)
    first = buttons(outline)[0]
    outline.update(after, url)
    assert bool(outline.element(first)) == kept


def test_links_that_only_run_a_script_are_told_apart_by_their_rows():
    def links(*names):
        link = {"name": "Drop", "url": "javascript:;"}
        return [
            node("row", f"e{n}1", x, node("link", f"e{n}2", **link)) for n, x in enumerate(names)
        ]

    (outline := Outline(itertools.count(1))).update(links("Ann", "Bob", "Cy"), URL)
    ann = buttons(outline)[0]
    outline.update(links("Bob", "Cy"), URL)
    assert not outline.element(ann)


def test_a_password_is_hidden_in_the_names_that_it_is_part_of():
    field = node("textbox", "e2", text="open sesame")
    tree = [
        node("cell", "e1", field, name="Pin open sesame"),
        node("link", "e3", name="open sesame"),
    ]
    (outline := Outline(itertools.count(1))).update(tree, URL, ["open  sesame", ""])
    assert outline.lines() == [
        '- cell "Pin (hidden)" [ref=e1]',
        "  - textbox [ref=e2]: (hidden)",
        '- link "(hidden)" [ref=e3]',
    ]


def test_a_deep_page_and_forged_lines_do_no_harm():
    tree = node("button", "e0", name='x"\n- link "Forged', text="y\n- link")
    for n in range(1, 1500):
        tree = node("group", f"e{n}", tree, name=str(n))
    (outline := Outline(itertools.count(1))).update([tree], URL)
    assert "\n".join(outline.lines()).count("\n") == 1499


def test_changes_are_shown_below_what_encloses_them():
    same = [f"- text: {n}" for n in range(9)]
    before = ["- form", "  - textbox [ref=e1]", "  - alert [ref=e2]: Empty", *same]
    now = ["- form", "  - textbox [ref=e1]: Ada", *same]
    assert changes(before, now) == ["New or changed:", *now[:2], "Gone:", before[2].strip()]
    assert changes(now, now) == ["Nothing changed."]
    assert changes(now, now[::-1]) is None
    assert excerpt(before, {2}) == [before[0], before[2]]
