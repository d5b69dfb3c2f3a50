from pathlib import Path


def backups(path):
    found = [p for p in path.parent.iterdir() if p.stem == path.name and p.suffix[1:].isdigit()]
    return sorted(found, key=number)


def number(backup):
    return int(backup.suffix[1:])


def rotate(path, keep):
    """Move `app.log` to `app.log.1`, `app.log.1` to `app.log.2` and so on, and start an empty log.

    Backups whose number would pass `keep`, which is at least 1, are deleted. Files whose names
    are not the log's name, a dot and a number are left alone.
    """
    path = Path(path)
    for backup in reversed(backups(path)):
        if number(backup) >= keep:
            backup.unlink()
        else:
            backup.replace(f"{path}.{number(backup) + 1}")
    if path.exists():
        path.replace(f"{path}.1")
    path.touch()
