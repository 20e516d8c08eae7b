import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ("models", "proofs", "checkers", "cli")


def source_files(layer):
    return [path for path in (ROOT / layer).rglob("*") if path.is_file() and "__pycache__" not in path.parts]


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for layer in LAYERS for path in source_files(layer) if path.suffix == ".py"}
    assert set(listed) == {".".join(("mdpcheck", *folder.relative_to(ROOT).parts)) for folder in folders}


@pytest.mark.parametrize("layer", LAYERS)
def test_every_file_is_installed(layer):
    installed = Path(import_module(f"mdpcheck.{layer}").__file__).parent
    wanted = [path.relative_to(ROOT / layer) for path in source_files(layer)]
    assert Path("py.typed") in wanted
    assert [path for path in wanted if not (installed / path).exists()] == []


def python(*arguments, folder):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def test_it_runs_beside_a_users_own_models_folder(tmp_path):
    for layer in LAYERS:
        (tmp_path / layer).mkdir()
        (tmp_path / layer / "__init__.py").write_text("raise RuntimeError('the wrong package')")
    done = python("-m", "mdpcheck.cli", "verify", "coach.figure2", folder=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "proved" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy", "numba", "sympy"}), (["solve", "figure2"], {"numba", "scipy", "sympy", "matplotlib"})],
)
def test_small_commands_leave_the_heavy_libraries_unloaded(tmp_path, arguments, unwanted):
    done = python("-X", "importtime", "-m", "mdpcheck.cli", *arguments, folder=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported, imported & unwanted) == (0, True, set())
