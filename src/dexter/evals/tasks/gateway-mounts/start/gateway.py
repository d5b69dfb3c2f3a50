class Gateway:
    def __init__(self):
        self.mounts = {}

    def mount(self, prefix, backend):
        self.mounts[prefix.rstrip("/")] = backend

    def route(self, target):
        for prefix in sorted(self.mounts, key=len, reverse=True):
            if target.startswith(prefix):
                return self.mounts[prefix], target.lstrip(prefix) or "/"
        raise LookupError(target)
