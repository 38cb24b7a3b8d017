"""What the flow sends to Argo Workflows and Step Functions. Stand-ins receive it, and no container starts."""

import base64
import io
import json
import re
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.deployment.servers import json_api
from tests.flow.harness import CPU_STEPS, GPU_STEPS, execute, flow, runs
from tests.support import ROOT, write_small_logs

pytestmark = pytest.mark.slow

MLFLOW = "http://127.0.0.1:9"  # only ever written into templates
SETTINGS = """
inputs.logs = "s3://caserec/logs"
registry.model = "feed"
schedule = {{cron = "15 3 * * 5-7", timezone = "{timezone}"}}

[compute]
backend = "{backend}"
image = "example.test/caserec:cpu"
gpu_image = "example.test/caserec:cuda"
gpus = 2
cpus = 3
memory_gb = 24
retries = 1
timeout_hours = 2
"""


def deployed(folder, settings, *command, **variables):
    (folder / "settings.toml").write_text(settings)
    variables = {"MLFLOW_TRACKING_URI": MLFLOW, "METAFLOW_HOME": folder} | variables
    return flow(folder, "--config", "settings", "settings.toml", *command, **variables)


@pytest.fixture(scope="module")
def argo(aws, tmp_path_factory):
    """The objects that `create` and then `trigger` post to Kubernetes, by kind."""
    folder, objects = tmp_path_factory.mktemp("argo"), {}

    def kubernetes(path, body):
        if body:
            objects[body["kind"]] = body
            return body | {"metadata": {"name": "made"} | body["metadata"]}
        return objects.get("WorkflowTemplate") if "/workflowtemplates/" in path else None

    with json_api(kubernetes) as url:
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url}}],
            "users": [{"name": "test", "user": {"token": "dummy"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        variables = aws.variables | {"KUBECONFIG": folder / "kubeconfig"}
        variables["METAFLOW_ARGO_WORKFLOWS_USE_SCHEDULES"] = "true"
        settings = SETTINGS.format(backend="kubernetes", timezone="Europe/Paris")
        deployed(folder, settings, "argo-workflows", "create", **variables)
        logs = ["--logs", "s3://caserec/old logs", "--logs", "s3://caserec/logs"]
        deployed(folder, settings, "argo-workflows", "trigger", *logs, **variables)
    return objects


def containers(argo):
    templates = argo["WorkflowTemplate"]["spec"]["templates"]
    return {
        template["name"].replace("-", "_"): template
        for template in templates
        if "container" in template and template["name"].replace("-", "_") in GPU_STEPS | CPU_STEPS
    }


def variables_of(template):
    return {entry["name"]: entry.get("value") for entry in template["container"]["env"]}


def arguments_of(workflow):
    return {entry["name"]: entry["value"] for entry in workflow["spec"]["arguments"]["parameters"]}


def test_the_argo_objects_are_valid(argo):
    from hera.workflows import models

    for kind, body in argo.items():
        assert getattr(models, kind).model_validate(body).kind == kind
    assert argo.keys() == {"WorkflowTemplate", "CronWorkflow", "Workflow"}


def test_argo_holds_the_schedule_and_only_its_runs_are_scheduled(argo):
    cron = argo["CronWorkflow"]["spec"]
    assert (cron["schedules"], cron["timezone"]) == (["15 3 * * SUN,FRI,SAT"], "Europe/Paris")
    assert not cron["suspend"]
    assert arguments_of(argo["WorkflowTemplate"])["scheduled"] == "true"
    assert arguments_of(argo["Workflow"])["scheduled"] == "false"


def test_only_the_training_steps_ask_argo_for_gpus(argo):
    assert containers(argo).keys() == GPU_STEPS | CPU_STEPS
    for step, template in containers(argo).items():
        container, trains = template["container"], step in GPU_STEPS
        assert container["image"] == f"example.test/caserec:{'cuda' if trains else 'cpu'}"
        assert container["resources"].get("limits", {}).get("nvidia.com/gpu") == ("2" if trains else None)
        asked = container["resources"]["requests"]
        assert (float(asked["cpu"]), float(asked["memory"].removesuffix("M"))) == (3, 24_000)
        assert (template["retryStrategy"]["limit"], template["activeDeadlineSeconds"]) == (1, 7200)
        assert variables_of(template)["MLFLOW_TRACKING_URI"] == MLFLOW


@pytest.fixture
def unpacked(argo, aws, tmp_path):
    """The code package, in an empty folder."""
    key = variables_of(containers(argo)["start"])["METAFLOW_CODE_URL"].removeprefix("s3://caserec/")
    with tarfile.open(fileobj=io.BytesIO(aws.read(key))) as package:
        package.extractall(tmp_path / "container", filter="data")
    return tmp_path / "container"


def test_the_code_package_holds_every_file(unpacked):
    def files(folder):
        found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
        return {file for file in found if "__pycache__" not in file.parts}

    expected = files(ROOT / "caserec") | {"sql" / file for file in files(ROOT / "sql")}
    assert files(unpacked / ".mf_code" / "caserec") == expected
    assert (unpacked / ".mf_code" / "metaflow_extensions" / "card_html").is_dir()


@pytest.mark.parametrize(
    ("scheduled", "logs", "duplicates"),
    [(True, "s3://caserec/logs", 0), (False, ("s3://caserec/old logs", "s3://caserec/logs"), 6000)],
)
def test_the_code_package_ingests_what_argo_passes(
    argo, aws, unpacked, workspace, scheduled, logs, duplicates
):
    for key in ("old logs/first.parquet", "logs/all.parquet"):
        share = 0.5 if "first" in key else 1
        aws.client("s3").upload_file(write_small_logs(workspace / "logs.parquet", share), "caserec", key)
    arguments = arguments_of(argo["WorkflowTemplate"]) | ({} if scheduled else arguments_of(argo["Workflow"]))
    variables = aws.variables | {
        name: variables_of(containers(argo)["start"])[name]
        for name in ("METAFLOW_FLOW_CONFIG_VALUE", "METAFLOW_PRODUCTION_TOKEN")
    }
    variables |= {
        "MLFLOW_TRACKING_URI": f"sqlite:///{workspace / 'mlflow.db'}",
        "METAFLOW_EXTRACTED_ROOT": unpacked,
        "PYTHONPATH": unpacked / ".mf_code",
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
    }

    def shell(script):
        return execute(unpacked, "bash", "-ec", script, **variables)

    def encoded(match):
        return base64.b64encode(arguments[match[1]].encode()).decode()

    run_id = f"argo-{scheduled}"
    start = containers(argo)["start"]["container"]["command"][-1]
    export = re.search(r"python -m metaflow.plugins.argo.set_parameters .*? && \. `pwd`/\w+", start)[0]
    shell(
        re.sub(r"{{=toBase64\(workflow.parameters\['([\w-]+)'\]\)}}", encoded, export)
        + f"""
        python caserec_flow.py init --run-id {run_id} --task-id p
        python caserec_flow.py step start --run-id {run_id} --task-id s --input-paths {run_id}/_parameters/p
        python caserec_flow.py step ingest --run-id {run_id} --task-id i --input-paths {run_id}/start/s
        """
    )

    assert str(unpacked) in shell("python -c 'from caserec.logs.database import *; print(SQL_FOLDER)'")
    [(run, _)] = runs()
    assert run.data.params["inputs.logs"] == str(logs)
    assert (run.data.params["registry.model"], run.data.tags["scheduled"]) == ("feed", str(scheduled))
    assert (run.data.metrics["impressions"], run.data.metrics["duplicates"]) == (12_000, duplicates)
    assert aws.keys(f"metaflow/CaseRecFlow/{run_id}/_files/dataset/")


def test_step_functions_holds_the_schedule_images_and_gpus(aws, tmp_path):
    def batch(path, body):
        return {
            "/v1/describejobqueues": {
                "jobQueues": [{"computeEnvironmentOrder": [{"computeEnvironment": "c"}]}]
            },
            "/v1/describecomputeenvironments": {
                "computeEnvironments": [{"computeResources": {"type": "EC2"}}]
            },
            "/v1/describejobdefinitions": {"jobDefinitions": []},
            "/v1/registerjobdefinition": {
                "jobDefinitionArn": body.get("containerProperties", {}).get("image")
            },
        }[path]

    role = "arn:aws:iam::123456789012:role/caserec"
    with json_api(batch) as url:
        variables = aws.variables | {
            "AWS_ENDPOINT_URL_BATCH": url,
            "METAFLOW_BATCH_JOB_QUEUE": "queue",
            "METAFLOW_SFN_DYNAMO_DB_TABLE": "table",
        }
        for name in ("ECS_S3_ACCESS_IAM_ROLE", "SFN_IAM_ROLE", "EVENTS_SFN_ACCESS_IAM_ROLE"):
            variables[f"METAFLOW_{name}"] = role
        deployed(
            tmp_path,
            SETTINGS.format(backend="batch", timezone="UTC"),
            "step-functions",
            "create",
            **variables,
        )

    [rule] = aws.client("events").list_rules()["Rules"]
    assert rule["ScheduleExpression"] == "cron(15 3 ? * SUN,FRI,SAT *)"
    [machine] = aws.client("stepfunctions").list_state_machines()["stateMachines"]
    definition = aws.client("stepfunctions").describe_state_machine(
        stateMachineArn=machine["stateMachineArn"]
    )
    jobs = {}

    def collect(node):
        if "JobDefinition" in node:
            jobs[node["Parameters"]["step_name"]] = node
        return node

    json.loads(definition["definition"], object_hook=collect)
    assert jobs.keys() == GPU_STEPS | CPU_STEPS
    for step, job in jobs.items():
        asked = {need["Type"]: need["Value"] for need in job["ContainerOverrides"]["ResourceRequirements"]}
        assert asked == {"VCPU": "3", "MEMORY": "24000"} | ({"GPU": "2"} if step in GPU_STEPS else {})
        assert job["JobDefinition"] == f"example.test/caserec:{'cuda' if step in GPU_STEPS else 'cpu'}"
        assert (job["RetryStrategy"]["Attempts"], job["Timeout"]["AttemptDurationSeconds"]) == (2, 7200)
    given = {
        entry["Name"]: entry.get("Value") for entry in jobs["start"]["ContainerOverrides"]["Environment"]
    }
    assert json.loads(given["METAFLOW_DEFAULT_PARAMETERS"]) == {"scheduled": True}
    assert given["MLFLOW_TRACKING_URI"] == MLFLOW


@pytest.mark.parametrize("backend", ["local", "kubernetes", "batch"])
def test_under_run_only_the_training_steps_leave_the_machine(aws, tmp_path, backend):
    settings = SETTINGS.format(backend=backend, timezone="UTC")

    output = deployed(tmp_path, settings, "--quiet", "output-raw", "--json", **aws.variables)

    graph = json.JSONDecoder().raw_decode(output[output.index("{") :])[0]["graph"]
    placed = {
        step: decorator["name"]
        for step, node in graph.items()
        for decorator in node["decorators"]
        if decorator["name"] in ("kubernetes", "batch")
    }
    assert placed == ({} if backend == "local" else dict.fromkeys(GPU_STEPS, backend))


@pytest.mark.parametrize(
    ("change", "variables", "complaint"),
    [
        (("UTC", "Asia/Tokyo"), {}, "needs schedule.timezone = 'UTC'"),
        (("3 * *", "3 1 *"), {}, "Limit the day or the weekday"),
        (('"batch"', '"local"'), {}, "step-functions needs compute.backend = 'batch'"),
        (("", ""), {"MLFLOW_TRACKING_URI": "http://me:secret@127.0.0.1:9"}, "must hold no password"),
    ],
)
def test_what_cannot_be_deployed_gets_one_line(aws, tmp_path, change, variables, complaint):
    settings = SETTINGS.format(backend="batch", timezone="UTC").replace(*change)

    output = deployed(tmp_path, settings, "step-functions", "create", status=1, **aws.variables | variables)

    assert complaint in output.splitlines()[-1]
    assert "secret@" not in output
