class History:
    def __init__(self):
        self.past = []
        self.future = []

    def record(self, state):
        self.past.append(dict(state))

    def back(self, state):
        self.future.append(state)
        return self.past.pop()

    def forward(self, state):
        self.past.append(state)
        return self.future.pop()
