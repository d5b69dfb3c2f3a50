class Lines:
    def __init__(self):
        self.rest = ""

    def push(self, chunk):
        lines = (self.rest + chunk.decode("utf-8-sig")).splitlines(keepends=True)
        self.rest = lines.pop() if lines and not lines[-1].endswith(("\r", "\n")) else ""
        return [line.rstrip("\r\n") for line in lines]

    def close(self):
        return [self.rest] if self.rest else []
