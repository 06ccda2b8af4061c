"""What we add to a new environment with JupyterLab, without compiled code: python -m benchmarks.install"""

import subprocess
import tempfile
import venv
from pathlib import Path

from .figures import report


def megabytes_with(environment, package):
    subprocess.run([environment / "bin/python", "-m", "pip", "install", "-q", "--no-compile", package], check=True)
    files = (file for file in environment.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return sum(file.lstat().st_size for file in files) / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        before, after = (megabytes_with(Path(folder), each) for each in ("jupyterlab", Path(__file__).parents[1]))
    report("Added to a JupyterLab install", after - before, "MB", 15)
