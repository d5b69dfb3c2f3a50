import sqlite3

import schema


class Store:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        self.db.execute("PRAGMA foreign_keys = ON")
        schema.upgrade(self.db)

    def close(self):
        self.db.close()

    def add(self, title, tags=()):
        with self.db:
            insert = "INSERT INTO recipes (title, tags) VALUES (?, ?)"
            return self.db.execute(insert, (title, ",".join(tags) or None)).lastrowid

    def delete(self, recipe):
        with self.db:
            self.db.execute("DELETE FROM recipes WHERE id = ?", (recipe,))

    def tags(self, recipe):
        (text,) = self.db.execute("SELECT tags FROM recipes WHERE id = ?", (recipe,)).fetchone()
        return text.split(",") if text else []

    def tagged(self, tag):
        query = "SELECT id FROM recipes WHERE tags LIKE ? ORDER BY id"
        return [recipe for (recipe,) in self.db.execute(query, (f"%{tag}%",))]
