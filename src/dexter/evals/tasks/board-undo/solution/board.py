from contextlib import contextmanager

from history import History

STARTER = {"todo": [], "done": []}


def copied(columns):
    return {
        name: [{**card, "labels": list(card["labels"])} for card in cards]
        for name, cards in columns.items()
    }


class Board:
    def __init__(self, columns=None):
        self.columns = copied(STARTER if columns is None else columns)
        self.history = History()

    def view(self):
        return copied(self.columns)

    @contextmanager
    def change(self):
        draft = copied(self.columns)
        yield draft
        self.history.record(self.columns)
        self.columns = draft

    def add(self, column, title, labels=None):
        with self.change() as draft:
            draft[column].append({"title": title, "labels": list(labels or [])})

    def label(self, column, index, label):
        with self.change() as draft:
            draft[column][index]["labels"].append(label)

    def duplicate(self, column, index):
        card = self.columns[column][index]
        self.add(column, card["title"], card["labels"])

    def move(self, column, index, target):
        with self.change() as draft:
            draft[target].append(draft[column].pop(index))

    def undo(self):
        if not self.history.past:
            return False
        self.columns = self.history.back(self.columns)
        return True

    def redo(self):
        if not self.history.future:
            return False
        self.columns = self.history.forward(self.columns)
        return True
