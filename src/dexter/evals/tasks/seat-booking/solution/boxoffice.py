import json

HOLD_SECONDS = 300


class Refused(Exception):
    pass


class Hall:
    def __init__(self, plan, clock):
        self.plan, self.clock = list(plan), clock
        self.holds, self.sold, self.waiting = {}, {}, {}
        self.names = {
            (row, column): chr(ord("A") + row) + str(text[: column + 1].count("o"))
            for row, text in enumerate(plan)
            for column, mark in enumerate(text)
            if mark == "o"
        }

    def held(self):
        self.holds = {buyer: hold for buyer, hold in self.holds.items() if hold[0] > self.clock()}
        return {seat: buyer for buyer, (_, seats) in self.holds.items() for seat in seats}

    def free(self):
        return set(self.names.values()) - set(self.held()) - set(self.sold)

    def hold(self, buyer, seats):
        if not seats or len(self.free() & set(seats)) < len(seats) or buyer in self.holds:
            raise Refused("these seats cannot be held")
        ordered = [seat for seat in self.names.values() if seat in seats]
        self.holds[buyer] = (self.clock() + HOLD_SECONDS, ordered)

    def seats(self, buyer):
        owners = {**self.held(), **self.sold}
        return [seat for seat in self.names.values() if owners.get(seat) == buyer]

    def release(self, buyer):
        if buyer not in self.held().values():
            raise Refused("there is no hold")
        return self.holds.pop(buyer)[1]

    def buy(self, buyer):
        seats = self.release(buyer)
        self.sold.update(dict.fromkeys(seats, buyer))
        return seats

    def hold_best(self, buyer, count):
        free, blocks = self.free(), []
        for row, column in self.names:
            seats = [self.names.get((row, column + n)) for n in range(count)]
            if free.issuperset(seats):
                blocks.append((row, abs(2 * column + count - len(self.plan[row])), column, seats))
        seats = min(blocks)[-1] if blocks else []
        self.hold(buyer, seats)
        return seats

    def wait(self, buyer, count):
        if buyer in self.waiting or count < 1:
            raise Refused("this buyer cannot wait")
        self.waiting[buyer] = count

    def serve(self):
        served = {}
        for buyer, count in list(self.waiting.items()):
            try:
                served[buyer] = self.hold_best(buyer, count)
            except Refused:
                continue
            del self.waiting[buyer]
        return served

    def chart(self):
        marks = {**dict.fromkeys(self.held(), "h"), **dict.fromkeys(self.sold, "x")}
        return [
            "".join(marks.get(self.names.get((row, n)), mark) for n, mark in enumerate(text))
            for row, text in enumerate(self.plan)
        ]

    def dump(self):
        return json.dumps([self.plan, self.holds, self.sold, self.waiting])

    @classmethod
    def load(cls, text, clock):
        plan, *state = json.loads(text)
        hall = cls(plan, clock)
        hall.holds, hall.sold, hall.waiting = state
        return hall
