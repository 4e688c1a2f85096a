import pytest


@pytest.mark.parametrize(
    "text, cause",
    [
        ("gpus: [{temprature: 4}]", "gpus[0].temprature: unknown key"),
        ("gpus: [{profile: v100}]", "gpus[0].profile: 'v100' is not one of"),
        ("gpus: [{processes: [{pid: 1, memory: lots}]}]", "gpus[0].processes[0].memory: 'lots' is not a size"),
        ("gpus: [{processes: [{user: ada}]}]", "gpus[0].processes[0]: needs a pid"),
        ("gpus: [7]", "gpus[0]: expected `key: value` pairs"),
        ("gpus: [", "while parsing"),
    ],
)
def test_a_bad_scenario_names_its_fault(simulate, text, cause):
    host = simulate()
    host.file.write_text(text)
    done = host.run("status")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"{host.file}: {cause}" in done.stderr
