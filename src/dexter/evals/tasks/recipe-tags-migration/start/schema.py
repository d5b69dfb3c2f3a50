STEPS = [
    """
    CREATE TABLE recipes (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, tags TEXT);
    CREATE TABLE notes (recipe_id INTEGER NOT NULL REFERENCES recipes ON DELETE CASCADE, text TEXT);
    """,
]


def upgrade(db):
    (version,) = db.execute("PRAGMA user_version").fetchone()
    for number, script in enumerate(STEPS[version:], version + 1):
        db.executescript(script)
        db.execute(f"PRAGMA user_version = {number}")
