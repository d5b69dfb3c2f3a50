"""A check to suggest, from the files of a project."""

import re
from pathlib import Path

_MOST_BYTES = 1 << 20
# The first row decides whose file is there, and holds the pattern.
_SIGNS = (
    ("check.sh", "", "sh check.sh"),
    ("Makefile", r"^test *:", "make test"),
    ("Makefile", r"^check *:", "make check"),
    ("justfile", r"^test\b", "just test"),
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("package.json", r'"test"\s*:', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("uv.lock", r'"pytest"', "uv run pytest -q"),
    ("pyproject.toml", "pytest", "pytest -q"),
    ("pytest.ini", "", "pytest -q"),
    ("tests/test_*.py", "", "pytest -q"),
    ("test_*.py", "", "pytest -q"),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn -q test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
    ("Package.swift", "", "swift test"),
)


def likely_check(folder: Path) -> str | None:
    for name, pattern, command in _SIGNS:
        for path in filter(Path.is_file, folder.glob(name)):
            with path.open("rb") as file:
                if re.search(pattern.encode(), file.read(_MOST_BYTES), re.MULTILINE):
                    return command
    return None
