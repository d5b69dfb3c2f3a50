import unittest
from copy import deepcopy

from board import Board


def card(title, *labels):
    return {"title": title, "labels": list(labels)}


class Check(unittest.TestCase):
    def setUp(self):
        self.given = {"todo": [card("a", "x")], "done": []}
        self.board = Board(self.given)

    def test_every_step_back_and_forth(self):
        board = self.board
        states = [deepcopy(board.view())]
        for method, *arguments in [
            (board.add, "todo", "b"),
            (board.duplicate, "todo", 0),
            (board.label, "todo", 2, "y"),
            (board.move, "todo", 0, "done"),
        ]:
            method(*arguments)
            states.append(deepcopy(board.view()))
        self.assertEqual(
            states[-1], {"todo": [card("b"), card("a", "x", "y")], "done": [card("a", "x")]}
        )
        for step, wanted in [(board.undo, states[-2::-1]), (board.redo, states[1:])] * 2:
            for state in wanted:
                self.assertTrue(step())
                self.assertEqual(board.view(), state)
            self.assertFalse(step())

    def test_new_change_ends_redo(self):
        self.board.add("todo", "b")
        self.board.undo()
        self.board.add("todo", "c")
        self.assertFalse(self.board.redo())

    def test_failed_calls_change_nothing(self):
        self.board.add("done", "b")
        self.board.undo()
        self.assertRaises((LookupError, ValueError), self.board.move, "todo", 0, "later")
        self.assertRaises((LookupError, ValueError), self.board.add, "later", "c")
        self.assertRaises((LookupError, ValueError), self.board.label, "todo", 4, "y")
        self.assertRaises((LookupError, ValueError), self.board.duplicate, "done", 0)
        self.assertEqual(self.board.view(), {"todo": [card("a", "x")], "done": []})
        self.assertFalse(self.board.undo())
        self.assertTrue(self.board.redo())

    def test_nothing_outside_is_shared(self):
        self.given["todo"][0]["labels"].append("given")
        labels = ["z"]
        self.board.add("done", "b", labels)
        labels.append("argument")
        self.board.view()["todo"][0]["labels"].append("view")
        self.assertEqual(self.board.view(), {"todo": [card("a", "x")], "done": [card("b", "z")]})

    def test_cards_given_with_one_list(self):
        board = Board({"todo": [card("a")] * 2})
        board.label("todo", 0, "x")
        self.assertEqual(board.view(), {"todo": [card("a", "x"), card("a")]})

    def test_boards_are_separate(self):
        Board().add("todo", "a")
        self.assertEqual(Board().view(), {"todo": [], "done": []})
