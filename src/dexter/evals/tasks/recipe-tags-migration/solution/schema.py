def clean(tags):
    return list(dict.fromkeys(tag.strip().lower() for tag in tags if tag.strip()))


def insert_tags(db, recipe, tags):
    rows = [(recipe, position, name) for position, name in enumerate(clean(tags))]
    db.executemany("INSERT INTO tags VALUES (?, ?, ?)", rows)


def create(db):
    db.execute(
        "CREATE TABLE recipes (id INTEGER PRIMARY KEY AUTOINCREMENT,"
        " title TEXT NOT NULL, tags TEXT)"
    )
    db.execute(
        "CREATE TABLE notes (recipe_id INTEGER NOT NULL REFERENCES recipes ON DELETE CASCADE,"
        " text TEXT)"
    )


def split_tags(db):
    db.execute(
        "CREATE TABLE tags (recipe_id INTEGER NOT NULL REFERENCES recipes ON DELETE CASCADE,"
        " position INTEGER NOT NULL, name TEXT NOT NULL)"
    )
    for recipe, text in db.execute("SELECT id, tags FROM recipes").fetchall():
        insert_tags(db, recipe, (text or "").split(","))
    # SQLite has DROP COLUMN only from 3.35.
    db.execute("CREATE TABLE new (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL)")
    db.execute("UPDATE sqlite_sequence SET name = 'new' WHERE name = 'recipes'")
    db.execute("INSERT INTO new SELECT id, title FROM recipes")
    db.execute("DROP TABLE recipes")
    db.execute("ALTER TABLE new RENAME TO recipes")


STEPS = [create, split_tags]


def upgrade(db):
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(STEPS):
        raise ValueError(f"version {version} is newer than this program")
    with db:
        db.execute("BEGIN")
        for number, step in enumerate(STEPS[version:], version + 1):
            step(db)
            db.execute(f"PRAGMA user_version = {number}")
