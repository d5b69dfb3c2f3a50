class Gateway:
    def __init__(self):
        self.mounts = {}

    def mount(self, prefix, backend):
        self.mounts[prefix.rstrip("/")] = backend

    def route(self, target):
        path, mark, query = target.partition("?")
        for prefix in sorted(self.mounts, key=len, reverse=True):
            if (path + "/").startswith(prefix + "/"):
                return self.mounts[prefix], (path[len(prefix) :] or "/") + mark + query
        raise LookupError(target)
