"""The package as pip builds it, used outside the checkout and without PyTorch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = None; from word2vec_nb.apps.cli import main; sys.exit(main())"
)


def test_a_wheel_built_from_the_sdist_trains(tmp_path):
    def python(*arguments, **environment):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
        )

    leave_out = shutil.ignore_patterns(".*", "_docs", "_proc", "__pycache__", "*.egg-info", "outputs", "nbs")
    shutil.copytree(ROOT, tmp_path / "source", ignore=leave_out)
    assert (built := python("-m", "build", "source", "--outdir", "dist")).returncode == 0, built.stderr
    [wheel] = tmp_path.glob("dist/*.whl")
    assert python("-m", "pip", "install", "--no-deps", "--target", "site", wheel).returncode == 0
    site = {"PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in python("-c", "import word2vec_nb; print(word2vec_nb.__file__)", **site).stdout

    trained = python("-c", WITHOUT_TORCH, "train", "--epochs", "1", **site)
    assert "Compiling" in trained.stderr and "king:" in trained.stdout, trained.stderr
    again = python("-c", WITHOUT_TORCH, "train", "--epochs", "1", **site)
    assert again.returncode == 0 and "Compiling" not in again.stderr
    assert "wordsim353" in python("-c", WITHOUT_TORCH, "evaluate", "outputs/shakespeare.w2v", **site).stdout
    assert "pip install torch" in python("-c", WITHOUT_TORCH, "train", "--engine", "torch", **site).stderr
