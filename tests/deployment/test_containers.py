"""All that can be checked of the container files with no container engine."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from caserec.config.load import load_settings
from tests.flow.harness import execute, loaded_champion
from tests.support import ROOT, write_small_logs, write_tiny_settings

pytestmark = pytest.mark.slow

DOCKER = ROOT / "docker"
REQUIRED = {"POSTGRES_PASSWORD": "first", "S3_SECRET_KEY": "second", "CASEREC_LOGS": "/srv/logs"}


def program(name):
    return (
        shutil.which(name)
        or shutil.which(name, path=Path(sys.executable).parent)
        or pytest.skip(f"no {name}")
    )


def compose_config(status=0, **variables):
    command = [program("docker-compose"), "--env-file", "/dev/null", "config", "--format", "json"]
    return execute(DOCKER, *command, status=status, **variables)


def test_the_dockerfile_passes_hadolint():
    assert execute(ROOT, program("hadolint"), DOCKER / "Dockerfile") == ""


def test_the_workflow_passes_actionlint():
    assert execute(ROOT, program("actionlint"), ".github/workflows/images.yml") == ""


def test_compose_publishes_ports_on_loopback_only():
    services = json.loads(compose_config(**REQUIRED))["services"]

    ports = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", [])}
    assert ports == {"mlflow": "127.0.0.1", "server": "127.0.0.1"}


@pytest.mark.parametrize("name", REQUIRED)
def test_compose_has_no_default_for(name):
    assert name in compose_config(status=1, **REQUIRED | {name: ""})


def test_compose_gives_caserec_options_and_settings_that_it_has():
    from caserec.cli import main

    services = json.loads(compose_config(**REQUIRED))["services"]
    for service in ("scheduler", "server"):
        _, name, *words = services[service]["command"]
        words = [str(DOCKER / "settings.toml") if word.endswith(".toml") else word for word in words]
        assert load_settings(
            main.commands[name].make_context(name, words).params["settings_file"]
        ).schedule.cron


def follow_dockerfile(root):
    """Does its COPY and its installing RUN lines, with /src and /opt/venv moved under `root`.

    As the CUDA variant, which asks only pip's own index.
    """
    source, venv = root / "src", root / "venv"
    source.mkdir(parents=True)
    variables = {"DEVICE": "cuda", "PATH": f"{venv}/bin:{Path(sys.executable).parent}:/usr/bin:/bin"}
    for line in (DOCKER / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        instruction, _, rest = line.partition(" ")
        if instruction == "COPY" and not rest.startswith("--from"):
            name, target = rest.split()
            assert f"!{name}" in (ROOT / ".dockerignore").read_text().split()
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
        elif instruction == "RUN" and re.search("pip|venv", rest):
            script = (
                re.sub(r"--mount=\S+", "", rest).replace("/src", str(source)).replace("/opt/venv", str(venv))
            )
            execute(source, "sh", "-c", script, PYTHONPATH="", **variables)
    return source, venv


def test_an_installed_package_runs_outside_the_checkout(workspace):
    source, venv = follow_dockerfile(workspace / "image")
    settings, logs = write_tiny_settings(workspace), write_small_logs(workspace / "logs.parquet")
    run = [venv / "bin" / "caserec", "run", "--settings", settings, "--logs", logs]
    [installed] = venv.glob("lib/*/site-packages/caserec")

    execute(workspace, *run, PYTHONPATH="")  # from the wheel
    assert loaded_champion() == "1"

    from_wheel = _files(installed)
    for command in (
        ["init"],
        ["add", "caserec", "flows", "sql", "pyproject.toml", "README.md"],
        ["commit", "-m", "a"],
    ):
        execute(source, "git", "-c", "user.name=test", "-c", "user.email=test@example.test", *command)
    execute(workspace, venv / "bin" / "pip", "uninstall", "--yes", "caserec", PYTHONPATH="")
    execute(workspace, venv / "bin" / "pip", "install", f"git+{source.as_uri()}", PYTHONPATH="")
    assert _files(installed) == from_wheel

    logs.touch()  # so that it must ingest them to find that they are the same
    output = execute(workspace, *run, "--scheduled", PYTHONPATH="")
    assert "12,000 impressions" in output
    assert "Nothing to do" in output


def _files(folder):
    return {
        file: file.read_bytes() for file in folder.rglob("*.*") if file.is_file() and file.suffix != ".pyc"
    }
