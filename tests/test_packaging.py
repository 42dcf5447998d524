"""doxa, installed outside its checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_installed_demo_brings_each_memory_back_and_keeps_a_long_task(source, tmp_path):
    pip = [sys.executable, "-m", "pip", "-q"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", package], check=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}

    home = subprocess.check_output([sys.executable, "-c", "import doxa; print(doxa.__file__)"], **options)
    demo = subprocess.check_output([tmp_path / "site/bin/doxa", "demo"], **options)

    assert home.startswith(str(tmp_path))
    today, long_task = demo.partition("Today")[2].split("A long task")
    told = [line.strip() for line in today.split("\n") if line.startswith(" " * 9)]
    for line, words in zip(told, ("Never edit generated files.", "`make db-up`", "hit rate is 99%"), strict=True):
        assert words in line
    assert "model  The bottleneck is a missing index on the orders table. Do not restart production." in long_task
    history, prompt = (int(size.replace(",", "")) for size in re.findall(r"history (\S+) .* over (\S+)", demo)[-1])
    assert prompt < 8192 < history / 4
