import unittest

from board import Board


class Undo(unittest.TestCase):
    def test_undo_add(self):
        board = Board({"todo": []})
        board.add("todo", "Paint")
        self.assertTrue(board.undo())
        self.assertEqual(board.view(), {"todo": []})

    def test_nothing_to_undo(self):
        self.assertFalse(Board().undo())
