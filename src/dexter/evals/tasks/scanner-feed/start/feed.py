from lines import Lines


class Feed:
    def __init__(self):
        self.lines = Lines()
        self.scan = {}

    def push(self, chunk):
        return self.read(self.lines.push(chunk))

    def close(self):
        return self.read([*self.lines.close(), ""])

    def read(self, lines):
        done, key = [], None
        for line in lines:
            if not line:
                if self.scan:
                    done.append(self.scan)
                self.scan, key = {}, None
            elif "=" in line:
                key, self.scan[key] = line.split("=", 1)
            elif key is not None:
                self.scan[key] += "\n" + line
        return done
