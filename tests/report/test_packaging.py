from tests.support import ROOT, run_flow


def test_metaflow_ships_every_template_to_remote_steps(tmp_path):
    listing = run_flow(tmp_path, "package", "list").stdout
    templates = list((ROOT / "caserec" / "report" / "templates").iterdir())
    assert templates
    assert [file.name for file in templates if f"report/templates/{file.name}" not in listing] == []
