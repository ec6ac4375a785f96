from typer.testing import CliRunner

from mappearance.cli.app import app
from mappearance.errors import UserError
from mappearance.runs import doctor


def test_a_broken_part_fails_with_its_remedy_and_an_optional_one_does_not(monkeypatch):
    def no_compiler(_):
        raise UserError("Install nvcc.")

    monkeypatch.setattr(doctor, "LIBRARIES", {"training": ("numpy",), "scoring": ("absent",)})
    monkeypatch.setattr(doctor, "EXTRAS", {"view": ("absent",)})
    monkeypatch.setattr(doctor, "choose_device", no_compiler)
    monkeypatch.setenv("MAPPEAR_SANDBOX", "off")
    outcome = CliRunner().invoke(app, ["doctor"], env={"COLUMNS": "300"})
    lines = {line.split()[1]: line for line in outcome.stdout.splitlines()}
    assert outcome.exit_code == 1
    assert [name for name, line in lines.items() if line.startswith("FAILED")] == ["scoring", "GPU"]
    assert "Install nvcc." in lines["GPU"]
    assert "pip install 'mappear[view]'" in lines["view"]
    assert "`process`" in lines["sandbox"]
