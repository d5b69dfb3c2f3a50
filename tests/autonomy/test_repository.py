import errno
import os

import pytest

from dexter.autonomy.repository import Repository
from dexter.system.errors import DexterError
from tests.support.repos import git

FULL = [
    DexterError(
        "`git status` failed (fatal: sha1 file 'index.lock' write error. Out of diskspace)."
    ),
    OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
]


@pytest.fixture
def repository(project):
    git("init", "-q", project)
    return Repository.at(project)


@pytest.mark.parametrize("error", FULL, ids=["git", "system"])
def test_a_full_disk_is_blamed_though_tidying_up_has_made_room(repository, error):
    blamed = pytest.raises(DexterError, match=r"A disk is full; make room, and start again\.$")
    with blamed, repository.blaming_a_full_disk():
        raise error


def test_another_failure_is_not_blamed_on_the_disk(repository):
    with pytest.raises(DexterError, match=r"^No\.$"), repository.blaming_a_full_disk():
        raise DexterError("No.")
