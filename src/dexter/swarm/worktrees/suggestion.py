"""Settings to suggest for a project that has none for its worktrees."""

import json
from pathlib import Path

from dexter.system.git_command import Git
from dexter.system.paths import PROJECT_DIR, Place

_PIP = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"
# For each language, the first file that is present decides.
_INSTALLERS = (
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "bun.lockb": "bun install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
        "deno.lock": "deno install --frozen",
    },
    {
        "uv.lock": "uv sync --frozen",
        "poetry.lock": "poetry install",
        "pdm.lock": "pdm sync",
        "Pipfile.lock": "pipenv sync --dev",
        "requirements.txt": _PIP,
    },
    {"Cargo.lock": "cargo fetch --locked"},
    {"go.sum": "go mod download"},
    {"Gemfile.lock": "bundle install"},
    {"composer.lock": "composer install"},
    {"mix.lock": "mix deps.get"},
)


async def suggestion(checkout: Path) -> str | None:
    """A sentence for the user, unless the project seems to need nothing."""
    commands = (
        next((command for name, command in table.items() if (checkout / name).is_file()), None)
        for table in _INSTALLERS
    )
    setup = " && ".join(filter(None, commands))
    words = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--")
    patterns = (":(glob).env", ":(glob).env.*")
    found = await Git(checkout).names(*words, *patterns) if any(checkout.glob(".env*")) else []
    copy = [name for name in found if "/" not in name]  # `.env` may be a virtual environment
    if not (fields := {name: value for name, value in (("setup", setup), ("copy", copy)) if value}):
        return None
    return (
        "A new worktree holds only committed files; to have it set up, add "
        f'"worktree": {json.dumps(fields)} to {PROJECT_DIR}/{Place.SETTINGS.value[0]}.'
    )
