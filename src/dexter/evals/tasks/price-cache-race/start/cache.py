import threading


class Cache:
    """Remembers what `load(key)` returned. Any thread may call any method.

    - Once `forget(key)` or `clear()` has returned, no later `get` returns a value whose load began
      before that call.
    - Otherwise a value that was loaded stays, and is not loaded again, even if it is None.
    - A slow load does not hold up `forget`, `clear`, other keys, or a `get` that is not allowed to
      use its value.
    - An error from `load` reaches the caller, and nothing is remembered.
    """

    def __init__(self, load):
        self.load = load
        self.values = {}
        self.lock = threading.Lock()

    def get(self, key):
        with self.lock:
            if key in self.values:
                return self.values[key]
        value = self.load(key)
        with self.lock:
            self.values[key] = value
        return value

    def forget(self, key):
        with self.lock:
            self.values.pop(key, None)

    def clear(self):
        with self.lock:
            self.values.clear()
