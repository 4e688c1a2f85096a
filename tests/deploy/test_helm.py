import json
import os
import subprocess

import pytest
import yaml

from gpuwarden import __version__
from gpuwarden.host.allocations import OUR_FOLDER
from support.hosts import Scrape
from support.tools import ROOT, eventually, tool, unavailable
from support.web import get, hashed, login

CHART = ROOT / "deploy/helm/gpuwarden"
EVERYTHING = {
    "imagePullSecrets": [{"name": "registry"}],
    "policy": {"defaults": {"max_users": 2, "time_limit": 6048000}},
    "extraArgs": ["--no-collector.names"],
    "extraEnv": [{"name": "TZ", "value": "UTC"}],
    "extraVolumes": [{"name": "extra", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
    "web": {"existingSecret": "web", "tls": "tls", "port": 9999},
    "host": {"kernelLog": True},
    "podResources": {"enabled": True},
    "nodeSelector": {"pool": "gpu"},
    "gpuOperator": {"client": True},
    "priorityClassName": "high",
    "podLabels": {"team": "1"},
    "podAnnotations": {"note": "true"},
    "networkPolicy": {"from": [{"podSelector": {}}]},
    "serviceMonitor": {"enabled": True, "cluster": "research", "labels": {"release": "stack"}},
    "prometheusRule": {"enabled": True},
    "dashboards": {"enabled": True, "namespace": "grafana"},
}
BARE = {"runtimeClassName": "", "affinity": None, "tolerations": [], "state": {"hostPath": ""}}
BARE["host"] = {"podNames": False, "userNames": False, "allocations": False}


def helm(*arguments, values):
    values = json.dumps({"image": {"repository": "registry.invalid/gpuwarden"}} | values)
    return subprocess.run([tool("helm"), *arguments, "--values=-"], input=values, capture_output=True, text=True)


def render(values, release="gpuwarden", chart=CHART):
    result = helm("template", release, chart, values=values)
    assert result.returncode == 0, result.stderr
    return [item for item in yaml.safe_load_all(result.stdout) if item]


def spec(objects, kind):
    (found,) = (item for item in objects if item["kind"] == kind)
    return found["spec"]


def pod(objects):
    return spec(objects, "DaemonSet")["template"]["spec"]


def shipped_groups():
    files = (ROOT / "rules/recording.yml", ROOT / "rules/alerts.yml")
    return [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]


@pytest.mark.parametrize(
    ("values", "release"),
    [({}, "gpuwarden"), (BARE, "x" * 53), (EVERYTHING, "true")],
    ids=["defaults", "bare", "everything"],
)
def test_lint_and_schemas(tmp_path, values, release):
    lint = helm("lint", "--strict", CHART, values=values)
    assert lint.returncode == 0, lint.stdout
    objects = render(values, release)
    built_in = [item for item in objects if "coreos" not in item["apiVersion"]]  # the others have no schema here
    (tmp_path / "objects.yml").write_text(yaml.dump_all(built_in))
    subprocess.run([tool("kubernetes-validate"), "--strict", tmp_path / "objects.yml"], check=True)
    assert max(len(item["metadata"]["name"]) for item in objects) <= 63
    mounts = {mount["name"] for container in pod(objects)["containers"] for mount in container["volumeMounts"]}
    assert mounts == {volume["name"] for volume in pod(objects)["volumes"]}


def test_the_pod_sees_every_process_with_no_privilege_and_takes_no_gpu():
    objects = render({})
    (container,) = pod(objects)["containers"]
    assert [item["kind"] for item in objects] == ["NetworkPolicy", "ConfigMap", "Service", "DaemonSet"]
    assert pod(objects)["hostPID"] and pod(objects)["securityContext"]["runAsNonRoot"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert "nvidia" not in json.dumps(container["resources"])
    writable = [mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")]
    assert writable == ["/tmp", "/var/lib/gpuwarden"]
    assert container["image"] == f"registry.invalid/gpuwarden:{__version__}"


def test_only_its_own_namespace_and_monitoring_may_scrape_unless_told_otherwise():
    def admitted(**values):
        policies = [item["spec"] for item in render({"networkPolicy": values}) if item["kind"] == "NetworkPolicy"]
        return [rule["from"] for policy in policies for rule in policy["ingress"]]

    monitoring = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
    assert admitted() == [[{"podSelector": {}}, monitoring]]
    assert admitted(**{"from": [{"namespaceSelector": {}}]}) == [[{"namespaceSelector": {}}]]
    assert admitted(enabled=False) == []


def runs_on(template, labels):
    def holds(rule):
        return (labels.get(rule["key"]) in rule["values"]) == {"In": True, "NotIn": False}[rule["operator"]]

    terms = template["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    selected = template.get("nodeSelector", {}).items() <= labels.items()
    return selected and any(all(map(holds, term["matchExpressions"])) for term in terms)


def test_the_pod_runs_on_gpu_nodes_and_leaves_while_the_operator_changes_the_driver():
    template, client = pod(render({})), "nvidia.com/gpu.deploy.client"
    assert not runs_on(template, {})
    discovered = [f"feature.node.kubernetes.io/pci-{kind}10de.present" for kind in ("", "0300_", "0302_")]
    for label in "nvidia.com/gpu.present", *discovered:
        assert runs_on(template, {label: "true"}) and runs_on(template, {label: "true", client: "true"})
        for pause in "paused-for-driver-upgrade", "paused-for-mig-change":
            assert not runs_on(template, {label: "true", client: pause})
            assert not runs_on(template, {label: "true", "nvidia.com/gpu.deploy.device-plugin": pause})
    assert pod(render(EVERYTHING))["nodeSelector"] == {client: "true", "pool": "gpu"}


def test_the_exporter_runs_with_the_pods_arguments_and_passes_its_probes(tmp_path, simulate, serve):
    objects = render(EVERYTHING | {"web": {"existingSecret": "web"}})
    container = pod(objects)["containers"][0]
    (policy,) = (item["data"]["policy.yml"] for item in objects if "policy.yml" in item.get("data", ()))
    for name, text in (("policy", policy), ("web", f"basic_auth_users: {{prometheus: {hashed('right')}}}")):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.yml").write_text(text)
    command, address, *flags = (argument.replace("/etc/gpuwarden", str(tmp_path)) for argument in container["args"])
    assert (command, address) == ("serve", f"--web.listen-address=:{container['ports'][0]['containerPort']}")
    variables = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert f"--policy.file={variables['GPUWARDEN_POLICY_FILE']}" in container["args"]  # for `kubectl exec`
    exporter = serve(simulate({}), *flags)
    for probe in ("livenessProbe", "readinessProbe"):
        eventually(lambda probe=probe: get(exporter.url, container[probe]["httpGet"]["path"]).status == 200)
    assert get(exporter.url).status == 401
    assert Scrape(get(exporter.url, headers=login("prometheus", "right")).body).get("policy_max_users") == 2


@pytest.mark.parametrize(
    ("tls", "probe", "scheme"), [("none", "HTTP", "http"), ("tls", "HTTPS", "https"), ("mutual", None, "https")]
)
def test_probes_and_the_monitor_follow_tls(tls, probe, scheme):
    objects = render({"web": {"existingSecret": "web", "tls": tls}, "serviceMonitor": {"enabled": True}})
    liveness = pod(objects)["containers"][0]["livenessProbe"]
    assert liveness["httpGet"]["scheme"] == probe if probe else "/127.0.0.1/10400" in liveness["exec"]["command"][2]
    assert spec(objects, "ServiceMonitor")["endpoints"][0]["scheme"] == scheme


def test_the_state_folder_is_the_exporters_alone_at_every_start(tmp_path):
    if os.geteuid():
        unavailable("the init container runs as root")
    (init,) = pod(render({"podSecurityContext": {"runAsUser": 1000650000}}))["initContainers"]
    kept = ",".join(f"+{name.lower()}" for name in init["securityContext"]["capabilities"]["add"])
    command = [word.replace("/state", str(tmp_path)) for word in init["command"]]
    for _ in range(2):
        subprocess.run([tool("setpriv"), f"--bounding-set=-all,{kept}", *command], check=True)
        folders = tmp_path.stat(), (tmp_path / "exporter").stat()
        assert [(folder.st_uid, folder.st_mode & 0o777) for folder in folders] == [(0, 0o700), (1000650000, 0o700)]


def test_for_the_kernel_log_the_exporter_keeps_one_capability():
    if os.geteuid():
        unavailable("the container starts as root")
    (container,) = pod(render({"host": {"kernelLog": True}}))["containers"]
    status = subprocess.check_output([*container["command"][:-1], "cat", "/proc/self/status"], text=True)
    assert "Uid:\t65534\t65534" in status and "NoNewPrivs:\t1" in status
    assert {int(line.split()[1], 16) for line in status.splitlines() if line.startswith("Cap")} == {1 << 34}


def test_the_sidecar_has_no_capability_and_writes_where_the_exporter_reads():
    exporter, sidecar = pod(render({"podResources": {"enabled": True}}))["containers"]
    assert sidecar["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": []}
    (written,) = (mount for mount in sidecar["volumeMounts"] if not mount.get("readOnly"))
    assert written["mountPath"] == OUR_FOLDER and written | {"readOnly": True} in exporter["volumeMounts"]
    assert "pod-resources" not in [mount["name"] for mount in exporter["volumeMounts"]]


def test_the_monitor_finds_the_pods_and_names_targets_after_nodes():
    extra = {"action": "labeldrop", "regex": "container"}
    objects = render({"serviceMonitor": {"enabled": True, "cluster": "research", "endpoint": {"relabelings": [extra]}}})
    (service,) = (item for item in objects if item["kind"] == "Service")
    monitor, template = spec(objects, "ServiceMonitor"), spec(objects, "DaemonSet")["template"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
    (endpoint,) = monitor["endpoints"]
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    steps = [step.get("targetLabel") or step["regex"] for step in endpoint["relabelings"]]
    assert steps == ["instance", "pod", "cluster", "container"]


def test_a_packaged_chart_holds_the_shipped_rules_and_dashboards(tmp_path):
    subprocess.run([tool("helm"), "package", CHART, "--destination", tmp_path], check=True)
    objects = render(EVERYTHING, chart=next(tmp_path.glob("*.tgz")))
    assert spec(objects, "PrometheusRule")["groups"] == shipped_groups()
    labelled = [item for item in objects if "grafana_dashboard" in item["metadata"]["labels"]]
    assert {name: json.loads(text) for item in labelled for name, text in item["data"].items()} == {
        f"gpuwarden-{file.name}": json.loads(file.read_text()) for file in ROOT.glob("dashboards/*.json")
    }
    assert max(len(json.dumps(item)) for item in objects) < 256 * 1024  # what `kubectl apply` can record


def test_rendered_rules_pass_promtool_and_link_to_the_sites_runbooks(tmp_path):
    objects = render({"prometheusRule": {"enabled": True, "runbookUrl": "https://wiki.invalid/gpu/"}})
    rules = spec(objects, "PrometheusRule")
    (tmp_path / "rules.yml").write_text(yaml.dump(rules))
    subprocess.run([tool("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)
    alerts = [rule for group in rules["groups"] for rule in group["rules"] if "alert" in rule]
    assert {rule["annotations"]["runbook_url"] for rule in alerts} == {
        f"https://wiki.invalid/gpu/{rule['alert']}.md"
        for group in shipped_groups()
        for rule in group["rules"]
        if "alert" in rule
    }


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({"image": {}}, "set image.repository"),
        ({"web": {"tls": "tls"}}, "web.tls needs web.existingSecret"),
        ({"podResources": {"enabled": True}, "host": {"allocations": False}}, "needs host.allocations"),
        ({"serviceMonitor": {"enable": True}}, "enable"),
    ],
)
def test_mistaken_values_are_refused(values, error):
    result = helm("template", "gpuwarden", CHART, values=values)
    assert result.returncode != 0
    assert error in result.stderr
