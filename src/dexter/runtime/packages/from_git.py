"""A commit's files, with no checkout, so no hook, filter or submodule comes into it."""

import re

from msgspec.structs import replace

from dexter.runtime.packages.archives import unpack
from dexter.runtime.packages.errand import FETCH_SECONDS, Errand
from dexter.runtime.packages.sources import without_logins
from dexter.runtime.packages.store import Receipt
from dexter.system.errors import DexterError
from dexter.system.git_command import Git

_AS_COMMITTED = "* -filter -text -ident -working-tree-encoding -export-ignore -export-subst\n"
_COMMIT = re.compile(r"[\da-f]{7,64}")
_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


async def fetch(errand: Errand) -> Receipt:
    url, ref = errand.source.location, errand.source.version or "HEAD"
    repository, archive = errand.scratch / "git", errand.scratch / "files.tar"
    (repository / "info").mkdir(parents=True)
    (repository / "info" / "attributes").write_text(_AS_COMMITTED)
    variables = {"GIT_DIR": str(repository)}
    git = Git(errand.scratch, errand.environment, variables, seconds=FETCH_SECONDS)
    await git.run("init", "--quiet", "--bare", "--template=")
    if by_hash := _COMMIT.fullmatch(ref):  # a server gives out names, not every commit
        ran = await git.attempt("fetch", "--quiet", "--", url, *_EVERYTHING)
    else:
        ran = await git.attempt("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref)
    if ran.code:
        cause = replace(ran, complaints=without_logins(ran.complaints)).cause
        raise DexterError(f"git failed ({cause}); check the address, the ref and your access.")
    if not (commit := await git.commit_of(ref if by_hash else "FETCH_HEAD")):
        raise DexterError(f"It has no commit {ref}; correct the ref.")
    await git.run("archive", "--format=tar", "--prefix=package/", f"--output={archive}", commit)
    unpack(archive, errand.files)
    return Receipt(commit)
