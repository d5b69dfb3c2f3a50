"""Packages, and registries of our own that offer them."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def skill_text(name, description="Does a thing."):
    return f"---\nname: {name}\ndescription: {description}\n---\nSteps of {name}.\n"


def extension_text(command, answer):
    return f"def setup(api):\n    api.register_command({command!r}, lambda rest: {answer})\n"


def tarball(files, links=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, target in dict(links).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            tar.addfile(member)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def wheel(folder, name, version, files, entry_points="", requires=()):
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": entry_points,
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@contextmanager
def npm_registry(manifest, files):
    """Gives the address of one that has a single package."""
    archive = tarball(
        {f"package/{n}": t for n, t in (files | {"package.json": json.dumps(manifest)}).items()}
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            dist = {"tarball": f"{url}/it.tgz", "shasum": hashlib.sha1(archive).hexdigest()}
            version = manifest["version"]
            about = {"name": manifest["name"], "dist-tags": {"latest": version}}
            about["versions"] = {version: manifest | {"dist": dist}}
            known = {"/it.tgz": archive, f"/{manifest['name']}": json.dumps(about).encode()}
            body = known.get(self.path.replace("%2f", "/").replace("%2F", "/"))
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"{}")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
