"""Real git repositories."""

import subprocess
from pathlib import Path


def git(*words, cwd=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    argv = ["git", *identity, *map(str, words)]
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(path, text="text\n"):
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def commit(folder, files=(), message="Add files"):
    """Makes the repository if need be. `files` maps names to text."""
    if not (Path(folder) / ".git").exists():
        git("init", "-q", "-b", "main", folder)
    for name, text in dict(files).items():
        write(Path(folder) / name, text)
    git("add", "-A", cwd=folder)
    git("commit", "-q", "--allow-empty", "-m", message, cwd=folder)
    return git("rev-parse", "HEAD", cwd=folder)
