"""The paths in docs/architecture.md exist."""

import re
from pathlib import Path

import dexter

PACKAGE = Path(dexter.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text()
SECTIONS = {section.partition("\n")[0]: section for section in PAGE.split("\n## ")}
HOMES = {
    "A tree of agents": "swarm",
    "Other machines": "swarm/cluster",
    "Unattended runs": "autonomy",
    "The terminal UI": "frontends/tui",
    "The web page": "frontends/web",
    "The research kit": "extensions/kit",
}


def exists(folder, name):
    return (folder / name).exists() or (folder / f"{name}.py").exists()


def test_every_path_exists():
    """One may be named from the package, from its section's folder, or from its row's subject."""
    missing = []
    for title, section in SECTIONS.items():
        folders = [PACKAGE, PACKAGE / HOMES.get(title, "")]
        for line in section.split("\n"):
            is_row = line.startswith("| `") and title != "Choices"
            parts = re.findall("`([^`]+)`", line.split("|")[1]) if is_row else []
            within = [*folders, *(folder / part for folder in folders for part in parts)]
            for name in {*parts, *re.findall(r"`(\w+/[\w/.]*|\w+\.py)`", line)}:
                if not any(exists(folder, name) for folder in within):
                    missing.append(name)
    assert not missing


def test_every_layer_has_a_row():
    named = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", SECTIONS["Layers"], re.M)))
    layers = {path.stem for path in PACKAGE.iterdir() if path.suffix in ("", ".py")}
    assert set(named) == {name for name in layers if not name.startswith("_")}
