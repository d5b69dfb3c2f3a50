"""Systems on which bubblewrap fails, as their files show them."""

import pytest

from dexter.guard.sandbox.remedies import bubblewrap_failure
from tests.support.repos import write


@pytest.mark.parametrize(
    ("file", "content", "remedy"),
    [
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"),
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "a profile"),
        (".dockerenv", "", "--security-opt"),
        ("other", "", "reinstall your system's bubblewrap"),
    ],
)
def test_the_remedy_fits_the_system(project, file, content, remedy):
    write(file, content)
    said = str(bubblewrap_failure("bwrap: setting up uid map:\nPermission denied\n", project))
    assert (remedy in said, "uid map" in said, "\n" in said) == (True, True, False)
