from history import History

STARTER = {"todo": [], "done": []}


class Board:
    def __init__(self, columns=None):
        self.columns = dict(STARTER if columns is None else columns)
        self.history = History()

    def view(self):
        return dict(self.columns)

    def add(self, column, title, labels=None):
        self.history.record(self.columns)
        self.columns[column].append({"title": title, "labels": labels or []})

    def label(self, column, index, label):
        self.history.record(self.columns)
        self.columns[column][index]["labels"].append(label)

    def duplicate(self, column, index):
        self.history.record(self.columns)
        self.columns[column].append(dict(self.columns[column][index]))

    def move(self, column, index, target):
        self.history.record(self.columns)
        card = self.columns[column].pop(index)
        self.columns[target].append(card)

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
