import subprocess

import pytest

from examples.changed_together import commits, main


@pytest.fixture
def repository(tmp_path):
    """The parser changes with its tests, which were renamed, and the manual changes alone."""
    changes = [["parser.py", "old tests.py"], ["manual.md"], ["main.py", "manual.md"]] * 8
    stream = ""
    for number, files in enumerate([*changes, []]):
        stream += f"commit refs/heads/main\ncommitter t <t> {number} +0000\ndata 0\n"
        stream += "".join(f"M 644 inline {file}\ndata <<END\n{file} {number}\nEND\n" for file in files)
    stream += 'R "old tests.py" "tests é.py"\n'
    for command in ["init", "-qb", "main"], ["fast-import", "--quiet"], ["reset", "-q", "--hard"]:
        subprocess.run(["git", "-C", tmp_path, *command], input=stream.encode(), check=True)
    return tmp_path


def test_follows_renames(repository):
    assert commits(repository).count({"parser.py", "tests é.py"}) == 8


def test_names_the_file_that_changes_with_the_edited_one(repository, capsys):
    with pytest.raises(SystemExit, match="No edited file"):
        main(["-C", str(repository)])
    (repository / "parser.py").write_text("edited")
    main(["-C", str(repository)])
    heading, first, second, _ = capsys.readouterr().out.splitlines()
    assert "25 commits" in heading and first.endswith("tests é.py")
    assert int(first[:4]) > 60 > 20 > int(second[:4])
