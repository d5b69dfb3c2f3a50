import sqlite3

import schema


class Store:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
        schema.upgrade(self.db)
        self.db.execute("PRAGMA foreign_keys = ON")

    def close(self):
        self.db.close()

    def add(self, title, tags=()):
        with self.db:
            recipe = self.db.execute("INSERT INTO recipes (title) VALUES (?)", (title,)).lastrowid
            schema.insert_tags(self.db, recipe, tags)
        return recipe

    def delete(self, recipe):
        with self.db:
            self.db.execute("DELETE FROM recipes WHERE id = ?", (recipe,))

    def tags(self, recipe):
        query = "SELECT name FROM tags WHERE recipe_id = ? ORDER BY position"
        return [name for (name,) in self.db.execute(query, (recipe,))]

    def tagged(self, tag):
        query = "SELECT recipe_id FROM tags WHERE name = ? ORDER BY recipe_id"
        return [recipe for (recipe,) in self.db.execute(query, (tag.strip().lower(),))]
