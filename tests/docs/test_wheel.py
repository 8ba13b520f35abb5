"""What `pip install` gets."""

import re
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path

import hatchling.build

import likely

ROOT = Path(__file__).parents[2]


def names(requirements):
    return {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}


def test_the_wheel_holds_the_whole_package_and_needs_no_benchmark_peer(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / hatchling.build.build_wheel(str(tmp_path))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        about = f"likely-{likely.__version__}.dist-info"
        metadata = message_from_bytes(wheel.read(f"{about}/METADATA"))
        assert b"likely = likely.cli:main" in wheel.read(f"{about}/entry_points.txt")

    files = [path for path in (ROOT / "src/likely").rglob("*") if path.is_file()]
    assert packed == {
        path.relative_to(ROOT / "src").as_posix() for path in files if "__pycache__" not in path.parts
    }
    assert {"likely/py.typed", "likely/reports/templates/report.html"} <= packed

    peers = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"][
        "bench"
    ]
    needed = [each for each in metadata.get_all("Requires-Dist") if "extra ==" not in each]
    assert "numpy" in names(needed) and not names(needed) & names(peers)
