"""Sources, filters, manifests and archives."""

import random
from pathlib import Path

import pytest

from dexter.runtime.packages.archives import unpack
from dexter.runtime.packages.contents import Contents
from dexter.runtime.packages.patterns import narrowed
from dexter.runtime.packages.sources import parse_source
from dexter.system.errors import DexterError, InputError
from tests.support.packages import tarball
from tests.support.repos import write

NAMES = ["skills/a/SKILL.md", "skills/b/SKILL.md", "skills/deep/c/SKILL.md"]


@pytest.mark.parametrize(
    ("text", "name", "version"),
    [
        ("npm:@a/b@^1.2", "@a/b", "^1.2"),
        (" NPM:kit\n", "kit", ""),
        ("pypi:My_Kit[x]@1.0", "my-kit", "==1.0"),
        ("git:Example.org/a/b@v1", "example.org/a/b", "v1"),
        ("git:git@example.org:a/b.git", "example.org/a/b", ""),
        ("https://me:token@example.org/a/b.git/#dev", "example.org/a/b", "dev"),
        ("../kit", "/kit", ""),
    ],
)
def test_sources_are_read_in_pis_syntax(text, name, version):
    source = parse_source(text, Path("/base"))
    assert (source.name, source.version) == (name, version) and "token" not in source.shown


def test_no_part_of_any_source_can_pass_for_a_flag():
    chance, parsed = random.Random(8), 0
    pieces = ["-", "--x", "@", "#", "/", ":", " ", "a", "a.org", "==", "1", "ext::", "\n", "["]
    for _ in range(5000):
        scheme = chance.choice(["npm:", "pypi:", "git:", "git:a.org/", "ssh://", "https://"])
        try:
            source = parse_source(scheme + "".join(chance.choices(pieces, k=3)), Path("/"))
        except InputError:
            continue
        parsed += 1
        assert "-" not in (source.location[0], source.version[:1])
        assert "://-" not in source.location and not source.location.startswith("ext:")
    assert parsed > 50


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        (["!b"], "ac"),
        (["skills/*"], "ab"),
        (["skills/**/{a,c}"], "ac"),
        (["+skills/b", "!*"], "b"),
        (["-./skills/b/SKILL.md", "+skills/b"], "ac"),
    ],
)
def test_filters(patterns, kept):
    assert "".join(name.split("/")[-2] for name in narrowed(NAMES, patterns)) == kept


def test_a_manifest_leads_nowhere_outside_and_a_loop_of_links_ends():
    write("outside.md")
    write("kit/prompts/own.md")
    Path("kit/prompts/again").symlink_to("..")
    write("kit/package.json", '\ufeff{"pi": {"prompts": ["../*.md", "/etc", "prompts"]}}\r\n')
    assert Contents(Path("kit")).of("prompts") == ["prompts/own.md"]


def test_an_archive_can_neither_write_nor_lead_outside(project):
    archive = project / "a.tgz"
    links = {"p/out": str(archive), "p/dir": "..", "p/in": "a.md"}
    archive.write_bytes(tarball({"p/a.md": "A", "p/dir/b.md": "B"}, links))
    unpack(archive, project / "one")
    assert sorted(str(path) for path in Path().rglob("*")) == [
        *("a.tgz", "one", "one/a.md", "one/dir", "one/dir/b.md", "one/in")
    ]
    archive.write_bytes(tarball({"p/../../b.md": "B"}))
    with pytest.raises(DexterError, match="outside its folder"):
        unpack(archive, project / "two")


def test_a_skill_that_is_published_alone_is_a_package():
    write("kit/SKILL.md")
    write("kit/README.md")
    assert Contents(Path("kit")).of("skills") == ["SKILL.md"]
    assert Path("kit") in Contents(Path("kit")).to_trust()
    write("kit/skills/one/SKILL.md")
    assert Contents(Path("kit")).of("skills") == ["skills/one/SKILL.md"]


@pytest.mark.parametrize("text", ["git:../kit", "git:/srv/kit.git"])
def test_a_local_repository_is_told_its_form(text):
    with pytest.raises(InputError, match="write git:file:///PATH"):
        parse_source(text, Path("/base"))
