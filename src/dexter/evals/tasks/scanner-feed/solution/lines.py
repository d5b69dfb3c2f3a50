import codecs
import re


class Lines:
    def __init__(self):
        self.decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self.rest = ""
        self.after_cr = False

    def push(self, chunk):
        text = self.decoder.decode(chunk)
        if not text:
            return []
        fresh = text.removeprefix("\n") if self.after_cr else text
        self.after_cr = text.endswith("\r")
        *lines, self.rest = re.split(r"\r\n|\r|\n", self.rest + fresh)
        return lines

    def close(self):
        last = self.rest + self.decoder.decode(b"", final=True)
        return [last] if last else []
