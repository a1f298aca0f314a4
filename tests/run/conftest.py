import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.environments import ROOT

from .runner import CACHE, Runner


@pytest.fixture
def runner(project):
    return Runner(project)


@pytest.fixture(scope="session")
def emulators():
    """Variables with which `run --emulate` builds its environment here, with no download from DuckDB."""
    extensions = CACHE / "dagsmith" / "duckdb" / ".duckdb" / "extensions" / "v1.5.5"
    if not extensions.exists():
        _place_extensions(extensions)
    return {"PATH": os.pathsep.join([*_folders_with_python_3_13(), os.environ["PATH"]])}


def _place_extensions(extensions):
    staged = CACHE / f"extensions-{os.getpid()}"
    pins = ROOT / "requirements" / "duckdb-extensions.txt"
    install = ["pip", "install", "--python", sys.executable, "--no-deps", "--target", staged, "-r", pins]
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *install], check=True)
    platform = staged / "version" / f"linux_{'arm64' if os.uname().machine == 'aarch64' else 'amd64'}"
    platform.mkdir(parents=True)
    for file in list(staged.rglob("*.duckdb_extension")):
        file.rename(platform / file.name)
    extensions.parent.mkdir(parents=True, exist_ok=True)
    if not extensions.exists():  # another worker may have been quicker
        platform.parent.rename(extensions)
    shutil.rmtree(staged)


def _folders_with_python_3_13():
    """None where uv is left to find or fetch it."""
    if found := sorted(Path.home().glob(".pyenv/versions/3.13.*/bin")):
        return [str(found[-1])]
    if shutil.which("python3.13") or not shutil.which("micromamba"):
        return []
    prefix = CACHE / "python3.13"
    if not (prefix / "bin" / "python3.13").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "python=3.13"], check=True)
    return [str(prefix / "bin")]
