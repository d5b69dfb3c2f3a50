from . import storage
from .tickets import Ticket


class Closed(Exception):
    pass


class Desk:
    def __init__(self, path, clock):
        """`clock()` returns the time now, with a time zone."""
        self.path, self.clock = path, clock
        self.tickets = storage.load(path)

    def saved(self, ticket):
        self.tickets[ticket.id] = ticket
        storage.save(self.path, self.tickets)
        return ticket

    def open(self, subject):
        return self.saved(Ticket(len(self.tickets) + 1, subject, self.clock()))

    def still_open(self, number):
        if self.tickets[number].closed:
            raise Closed(number)
        return self.tickets[number]

    def reply(self, number, author, text):
        ticket = self.still_open(number)
        if author not in ("customer", "staff"):
            raise ValueError("the author is customer or staff")
        ticket.replies.append([author, text])
        return self.saved(ticket)

    def close(self, number):
        ticket = self.still_open(number)
        ticket.closed = True
        return self.saved(ticket)

    def queue(self):
        waiting = [ticket for ticket in self.tickets.values() if not ticket.closed]
        return sorted(waiting, key=lambda ticket: (ticket.opened, ticket.id))
