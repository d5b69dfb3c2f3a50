"""A user who answers questions from a list."""

from dexter import UI


class User(UI):
    """An answer is the start of an option, or a function that returns one."""

    interactive = True

    def __init__(self, *answers):
        self.answers, self.questions, self.options, self.draft = list(answers), [], [], None

    async def select(self, title, options):
        self.questions.append(title)
        self.options = list(options)
        answer = self.answers.pop(0)
        answer = answer() if callable(answer) else answer
        return answer and next(option for option in options if option.startswith(answer))

    def set_draft(self, text):
        self.draft = text
