"""`Settings.project_packages` comes only from a project's `packages`."""

from dexter.runtime.settings import load_settings
from tests.support.repos import write


def test_it_cannot_be_set_in_a_file(agent_dir, tmp_path):
    write(agent_dir / "settings.json", '{"projectPackages": ["npm:mine"]}')
    assert not load_settings().has_packages
    write(tmp_path / "settings.json", '{"projectPackages": ["npm:a"], "packages": ["npm:b"]}')
    assert load_settings(tmp_path).project_packages == ("npm:b",)
