"""A repository can hold any link, also one that leads to itself."""

import pytest

from dexter.system import git
from dexter.system.aside import direct


@pytest.mark.parametrize("path", ["link/a", "link/new/a", "loop/a", "loop/new/a", "folder/../a"])
def test_a_path_through_a_link_or_a_parent_is_not_direct(project, path):
    (project / "folder").mkdir()
    (project / "link").symlink_to("folder")
    (project / "loop").symlink_to("loop")
    assert not direct(project, path)
    assert all(direct(project, plain) for plain in ("link", "loop", "folder/new/a"))


def test_a_git_folder_that_leads_to_itself_is_none(project):
    (project / ".git").symlink_to(".git")
    assert (git.folders(project), git.current_branch(project)) == (None, "")
