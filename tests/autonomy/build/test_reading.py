"""Reading documents and the manifest as people and models write them."""

import json
import random
import re

import pytest

from dexter.autonomy import checking_files
from dexter.autonomy.build import documents, manifest
from dexter.system.errors import InputError

SEEDS = range(300)
ODD = ["a", "B", " ", "\n", "é", "検索", "../", "\0", "\x1b[1m", "\ud800", "#", "- ", "```", "1"]


def junk(rng, most=6):
    return "".join(rng.choices(ODD, k=rng.randrange(most)))


def test_phases_are_the_outermost_headings_outside_code():
    for rng in map(random.Random, SEEDS):
        form = rng.choice(["## {}", "##{}", "  ### {} ##", "**{}**", "## **{}**", "\x1b[1m# {}"])
        word = rng.choice(["Phase", "PHASE", "phase"])
        titles = [f"{word} {n + 1}: part" for n in range(rng.randrange(5))]
        noise = [
            "",
            "- [ ] Phase 9",
            "```\n# Phase 8\n```",
            "~~~~\n~~~\n# Phase 7\n~~~~",
            "# Tasks",
        ]
        noise += ["#### Phase 1a", "**Phase 6**"] * (bool(titles) and "#" in form)
        lines = [x for title in titles for x in (*rng.sample(noise, 2), form.format(title))]
        text = "\n".join([*lines, rng.choice(noise)]).replace("\n", rng.choice(["\n", "\r\n"]))
        assert documents.phases(text) == (tuple(titles) or ("All tasks",)), text


def test_learnings_are_the_newest_few_each_once_however_they_are_written():
    for rng in map(random.Random, SEEDS):
        numbers = rng.choices(range(50), k=rng.randrange(80))
        forms = [
            "- Fact {} holds",
            "* fact {}\n  holds.",
            "1. FACT {} HOLDS\n\n- None",
            "Fact {} holds",
        ]
        heads = ["", "# Learnings\n", "---\n\n"]
        texts = [rng.choice(heads) + rng.choice(forms).format(n) for n in numbers]
        found = [int(entry.split()[1]) for entry in documents.learnings(texts)]
        assert found == list(dict.fromkeys(reversed(numbers)))[: documents.MAX_LEARNINGS][::-1]
    assert documents.learnings(["What we learnt:\n\n- One\n---\n"]) == ["One"]


def test_any_text_gives_short_printable_lines_each_once():
    for rng in map(random.Random, SEEDS):
        text = "".join(rng.choice(["\n- ", "\n## Phase 1 "]) + "x" * 400 + junk(rng) for _ in ODD)
        for found in (documents.learnings([text, junk(rng, 50)]), documents.phases(text)):
            assert len(set(found)) == len(found)
            assert all(line.isprintable() and len(line) <= 300 for line in found)


def test_any_features_are_refused_or_get_safe_ids_and_survive_their_file(project):
    taken = 0
    for rng in map(random.Random, SEEDS):
        given = []
        for _ in range(rng.randrange(4)):
            needs = [earlier["id"] for earlier in given if rng.random() < 0.5]
            texts = {"id": junk(rng), "title": junk(rng), "criteria": [junk(rng), junk(rng)]}
            given.append(texts | {"dependsOn": needs})
        try:
            features = manifest.features_in({"features": given})
        except ValueError:
            continue
        taken, ids = taken + 1, [feature.id for feature in features]
        assert len(set(ids)) == len(given)
        for number, feature in enumerate(features):
            assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", feature.id)
            assert set(feature.depends_on) <= set(ids[:number]) and feature.title.isprintable()
        (project / "m.json").write_bytes(manifest.encode(features))
        assert manifest.read(project / "m.json") == features
    assert taken > 100


def test_a_manifest_means_the_same_however_it_is_saved(project):
    plain = [
        {"id": "a-b", "criteria": ["x é"]},
        {"id": "c", "criteria": ["z"], "dependsOn": ["a-b"]},
    ]
    typed = [{"ID": "A B", "Criteria": [" x  e\u0301", ""]}, {"id": "c", "criteria": ["z"]}]
    typed[1]["depends_on"] = ["a_b"]
    text = "\ufeff// mine\n" + json.dumps({"Features": typed}, indent=1).replace("\n", "\r\n")
    (project / "m.json").write_text(text)
    both = manifest.features_in({"features": plain}), manifest.read(project / "m.json")
    first, second = ([(f.id, f.digest, f.depends_on) for f in features] for features in both)
    assert first == second and first[1][2] == ("a-b",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "features"),
        ("[]", "wrong value"),
        ('{"features": [', "not valid JSON"),
        ('{"features": []}', "1 to 200 features"),
        ('{"features": [{"id": "a"}]}', "a has no criteria"),
        ('{"version": 2, "features": []}', "version is 2"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_cause(project, text, words):
    (project / "m.json").write_text(text)
    with pytest.raises(InputError, match=words):
        manifest.read(project / "m.json")


def test_tests_are_told_from_code_by_name():
    tests = ["tests/a.sh", "test_a.py", "a_test.go", "src/a.spec.ts", "FooTest.java", "check.sh"]
    code = ["link_check.py", "checks.py", "spec_parser.py", "contest.py", "specs/001-a/test_it.md"]
    assert list(filter(checking_files.is_test, tests + code)) == tests


def test_only_the_runners_part_of_a_shared_file_counts():
    for name, harmless, harmful in [
        ("package.json", '{"scripts": {"start": "x"}}', '{"scripts": {"test": "true"}}'),
        ("setup.cfg", "[metadata]\nname = a", "[tool:pytest]\naddopts = --co"),
        ("pyproject.toml", "[tool.ruff]", "[tool.pytest"),
    ]:
        absent = checking_files.runner_settings(name, "")
        assert checking_files.runner_settings(name, harmless) == absent
        assert checking_files.runner_settings(name, harmful) != absent
