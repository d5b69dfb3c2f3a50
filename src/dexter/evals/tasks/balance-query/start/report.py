import sqlite3
from pathlib import Path

HERE = Path(__file__).parent


def create(path=":memory:"):
    db = sqlite3.connect(path)
    db.executescript((HERE / "schema.sql").read_text())
    return db


def balances(db, until):
    """`until` is a day, such as "2024-03-31"."""
    return db.execute((HERE / "balances.sql").read_text(), {"until": until}).fetchall()
