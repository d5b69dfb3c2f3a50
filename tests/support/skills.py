from pathlib import Path

from tests.support.repos import write


def skill(folder, name, description="Does a thing.", body="The steps.", fields=""):
    text = f"---\nname: {name}\ndescription: {description}\n{fields}---\n\n{body}\n"
    return write(Path(folder) / name / "SKILL.md", text)
