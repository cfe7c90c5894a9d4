"""The product works from what a user installs, with no checkout and no development dependency."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.places import ROOT, SERVERS, TOOLS

UV = TOOLS / "uv" / "bin" / "uv"


def call(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    done = subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel of the files that git knows, in an environment with the locked runtime dependencies alone."""
    folder = tmp_path_factory.mktemp("install")
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "source" / name)
    call(UV, "build", "--wheel", "--python", sys.executable, "-o", folder, "source", cwd=folder)
    shutil.rmtree(folder / "source")
    call(
        UV,
        "export",
        "--frozen",
        "--no-dev",
        "--no-emit-project",
        "--no-hashes",
        "--all-extras",
        "-o",
        folder / "pins.txt",
        cwd=ROOT,
    )
    call(UV, "venv", "--python", sys.executable, cwd=folder)
    call(UV, "pip", "install", "-c", "pins.txt", next(folder.glob("*.whl")), cwd=folder)
    return folder


def test_demo_run_query_and_dashboard_work_from_the_wheel(installed, tmp_path):
    careplus = installed / ".venv" / "bin" / "careplus"
    assert "pytest==" not in call(UV, "pip", "freeze", cwd=installed)
    shown = call(careplus, "demo", cwd=tmp_path, CAREPLUS_LAKE=str(tmp_path / "real-lake"))
    assert not (tmp_path / "real-lake").exists()
    home = tmp_path / "careplus-demo"
    assert "up to date" in call(careplus, "run", cwd=home)
    [answer] = json.loads(
        call(careplus, "query", "SELECT COUNT(*) AS n FROM support_tickets", "--format", "json", cwd=home)
    )
    [accounting] = [line.split() for line in shown.splitlines() if line.startswith("support_tickets")]
    assert answer["n"] == int(accounting[3]) > 500
    call(careplus, "dashboard", "-o", "page.html", cwd=home)
    assert "Agent 01" in (home / "page.html").read_text()


def test_with_the_cdk_extra_init_writes_a_folder_that_synthesizes(installed, tmp_path):
    call(UV, "pip", "install", "-c", "pins.txt", f"{next(installed.glob('*.whl'))}[cdk]", cwd=installed)
    call(installed / ".venv" / "bin" / "careplus", "init", cwd=tmp_path)
    path = f"{SERVERS}{os.pathsep}{os.environ['PATH']}"
    call(
        SERVERS / "cdk", "synth", "-q", "--no-notices", "--no-lookups", cwd=tmp_path, PATH=path, CDK_HOME=str(tmp_path)
    )
    assert (tmp_path / "cdk.out" / "careplus-prod-pipeline.template.json").exists()
    assert list((tmp_path / "cdk.out").glob("asset.*/careplus_sql/load/copy.sql"))
