import json
import math
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from dexter.frontends.tui.colours import parse_colour, sgr
from dexter.frontends.tui.theme import is_light, load_theme
from dexter.system.errors import InputError
from scripts import peers
from tests.support.command import DEXTER
from tests.support.peers import program

PI = peers.FOLDER / "pi" / "node_modules" / "@earendil-works"
PI_THEMES = PI / "pi-coding-agent" / "dist" / "modes" / "interactive" / "theme"
BACKGROUNDS = {
    "dark": [(0, 0, 0), (30, 30, 30), (40, 44, 52), (0, 43, 54)],
    "light": [(255, 255, 255), (253, 246, 227)],
}


@pytest.fixture
def themes(agent_dir):
    (agent_dir / "themes").mkdir()
    return agent_dir / "themes"


def ask_pi(module: Path, expression):
    program("pi")
    code = f"import * as pi from '{module.as_uri()}'; console.log(JSON.stringify({expression}))"
    argv = [program("node"), "--input-type=module"]
    return json.loads(subprocess.check_output(argv, input=code.encode()))


def contrast(*pair):
    """WCAG's ratio."""

    def luminance(colour):
        shares = (channel / 255 for channel in colour)
        red, green, blue = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in shares
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    darker, lighter = sorted(map(luminance, pair))
    return (lighter + 0.05) / (darker + 0.05)


def code_of(theme, role):
    return sgr(load_theme(theme, light=False).colours[role], role.endswith("Bg"), True)


@pytest.mark.parametrize("name", ["dark", "light"])
@pytest.mark.sampled(1)
def test_pis_own_themes_give_the_colours_that_pi_shows(name, themes):
    theirs = ask_pi(PI_THEMES / "theme.js", f"pi.getResolvedThemeColors('{name}')")
    shutil.copy(PI_THEMES / f"{name}.json", themes / "from-pi.json")
    ours = load_theme("from-pi", light=False).colours
    assert len(ours) > 50
    assert {role: f"#{bytes(ours[role]).hex()}" for role in ours} == {r: theirs[r] for r in ours}


def test_okhsl_and_oklch_agree_with_pi():
    rng, written = random.Random(1), ["okhsl(0 0% 0%)", "okhsl(9 1 1)", "oklch(100% 0.3 150)"]
    for _ in range(300):
        hue, share, level = rng.randrange(360), rng.randint(0, 100), rng.randint(0, 100)
        written += [
            f"okhsl({hue} {share}% {level}%)",
            f"oklch({level}% {share / 300:.3f} {hue}deg)",
        ]
    expression = f"{json.dumps(written)}.map(text => pi.colorToHex(pi.parseColor(text)))"
    theirs = ask_pi(PI / "pi-tui" / "dist" / "colors.js", expression)
    apart = {
        text: (parse_colour(text), parse_colour(shown))
        for text, shown in zip(written, theirs, strict=True)
        if math.dist(parse_colour(text), parse_colour(shown)) > 2
    }
    assert not apart


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_our_themes_are_readable(name):
    colours = load_theme(name, light=False).colours
    lines = ("border", "borderMuted", "mdHr", "mdQuoteBorder")
    inks = [r for r in colours if colours[r] and not r.endswith("Bg") and r not in lines]
    pairs = [(ink, paper) for ink in inks for paper in BACKGROUNDS[name]]
    for panel, drawn in {
        "userMessageBg": inks,
        "selectedBg": ["accent", "muted", "warning"],
        "toolSuccessBg": ["toolDiffAdded"],
        "toolErrorBg": ["toolDiffRemoved"],
    }.items():
        pairs += [(ink, colours[panel]) for ink in drawn]
    assert not [(ink, paper) for ink, paper in pairs if contrast(colours[ink], paper) < 4.5]


def test_every_form_of_colour(themes):
    colours = {"accent": "a", "dim": 39, "text": "", "error": "#F00", "thinkingXhigh": "#010203"}
    document = {"vars": {"a": "b", "b": "#00aaff"}, "colors": colours}
    (themes / "Mine.JSON").write_text(json.dumps(document), "utf-8-sig")
    loaded = load_theme("light/mine", light=False).colours
    assert [*loaded.values()] == [(0, 170, 255), 39, None, (255, 0, 0), (1, 2, 3), (1, 2, 3)]
    assert sgr(loaded["error"], background=False, true_colour=False) == "38;5;196"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "has no colours"),
        ("{", "is not valid JSON"),
        ("[]", "has a wrong value"),
        ('{"colors": {"accent": null}}', "has a wrong value"),
        ('{"colors": {"accent": 256}}', "has a wrong accent"),
        ('{"colors": {"accent": "#12345"}}', "has a wrong accent"),
        ('{"colors": {"accent": "a"}, "vars": {"a": "b", "b": "a"}}', "has a wrong accent"),
        (None, "There is no theme file"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(content, said, themes):
    if content is not None:
        (themes / "bad.json").write_text(content)
    with pytest.raises(InputError, match=said) as raised:
        load_theme("bad.json", light=False)
    assert str(themes / "bad.json") in str(raised.value)


def test_a_bad_theme_warns_once_and_gives_way_to_ours(tui, themes, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    (themes / "dark.json").write_text('{"colors": {"accent": "teel"}}')
    pane = tui(columns=200)
    assert pane.everything().count("has a wrong accent ('teel' is neither") == 1
    (themes / "dark.json").unlink()
    assert code_of("dark", "accent") in pane.screen(colours=True)


@pytest.mark.parametrize(("background", "theme"), [("#fdf6e3", "light"), ("#002b36", "dark")])
@pytest.mark.sampled(1)
def test_the_theme_follows_the_terminals_answer(background, theme, new_pane, server, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setenv("COLORFGBG", "15;0" if theme == "light" else "0;15")
    pane = new_pane()
    pane.command("set", "window-style", f"bg={background}")
    pane.run(DEXTER)
    pane.wait_for(lambda _: code_of(theme, "userMessageBg") in pane.screen(colours=True))


def test_without_an_answer_the_environment_decides(monkeypatch):
    assert is_light("10;rgb:ffff/ffff/ffff") is None
    assert not is_light(None)
    monkeypatch.setenv("COLORFGBG", "0;default;15")
    assert is_light(None)
