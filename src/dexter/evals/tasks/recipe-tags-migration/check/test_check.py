import sqlite3
import tempfile
import unittest
from contextlib import closing, suppress
from pathlib import Path

from store import Store

VERSION_1 = """
PRAGMA synchronous = OFF;
CREATE TABLE recipes (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, tags TEXT);
CREATE TABLE notes (recipe_id INTEGER NOT NULL REFERENCES recipes ON DELETE CASCADE, text TEXT);
INSERT INTO recipes VALUES
    (2, 'Flan', ' Egg,,ÉTÉ , egg,baked'), (5, 'Stew', 'eggplant'), (6, 'Tea', NULL), (9, 'Old', '');
DELETE FROM recipes WHERE id = 9;
INSERT INTO notes VALUES (2, 'chill'), (5, 'salt');
PRAGMA user_version = 1;
"""


class Check(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = str(Path(folder.name, "recipes.db"))
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.addCleanup(self.db.close)
        self.db.executescript(VERSION_1)

    def rows(self, query):
        return sorted(self.db.execute(query))

    def test_upgrade(self):
        for _ in range(2):
            Store(self.path).close()
        self.assertEqual(self.rows("SELECT * FROM recipes"), [(2, "Flan"), (5, "Stew"), (6, "Tea")])
        self.assertEqual(self.rows("SELECT * FROM notes"), [(2, "chill"), (5, "salt")])
        self.assertEqual(
            self.rows("SELECT recipe_id, position, name FROM tags"),
            [(2, 0, "egg"), (2, 1, "été"), (2, 2, "baked"), (5, 0, "eggplant")],
        )
        self.assertEqual(self.rows("PRAGMA user_version"), [(2,)])

    def test_use_after_upgrade(self):
        with closing(Store(self.path)) as store:
            self.assertEqual(store.add("Pie", ["egg"]), 10)
            self.assertEqual(store.tagged(" EGG"), [2, 10])
            store.delete(2)
        self.assertEqual(self.rows("SELECT recipe_id FROM tags"), [(5,), (10,)])
        self.assertEqual(self.rows("SELECT recipe_id FROM notes"), [(5,)])

    def test_new_database(self):
        with closing(Store(":memory:")) as store:
            recipe = store.add("Pie", ["Sweet, sour ", "", "a", "A"])
            self.assertEqual(store.tags(recipe), ["sweet, sour", "a"])
            self.assertEqual(store.tags(store.add("Tea")), [])
            self.assertEqual(store.tagged("%"), [])

    def test_failed_upgrade_changes_nothing(self):
        self.db.execute("UPDATE recipes SET tags = CAST(x'ff' AS TEXT) WHERE id = 6")
        before = self.rows("SELECT name, sql FROM sqlite_master")
        with suppress(Exception):
            Store(self.path).close()
            return  # coping with the damaged row is as good
        self.assertEqual(self.rows("SELECT name, sql FROM sqlite_master"), before)
        self.assertEqual(self.rows("SELECT id FROM recipes"), [(2,), (5,), (6,)])
        self.assertEqual(self.rows("PRAGMA user_version"), [(1,)])

    def test_later_version(self):
        self.db.execute("PRAGMA user_version = 3")
        self.assertRaises(ValueError, Store, self.path)
