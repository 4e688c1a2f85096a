"""A made-up week at a healthy site, and a way to run hosts through the real exporter code and all the rules.

A host is a function from the minute of the week to a simulator's scenario, or to one of the states below.
"""

import json
import re
import subprocess
from collections import defaultdict
from contextlib import ExitStack, closing

from gpuwarden.model import Fault, Moment, Snapshot
from gpuwarden.nvidia.plan import EXPORTER_PLAN
from gpuwarden.policy.limits import Policy
from gpuwarden.stack.backfill import values_by_series
from gpuwarden.stack.simulated_exporter import SimulatedExporter
from support.machines import MACHINES, scenario
from support.rules import FILES, GROUPS, RULES
from support.tools import tool

HOUR, DAY, WEEK = 60, 24 * 60, 7 * 24 * 60
BUSIEST = 2 * DAY + 9 * HOUR  # the hour and a half from here has a restart, an upgrade, a reboot and a model's loading
OFF, RELEASED, CRASHED, FROZEN = "off", "released", "crashed", "frozen"

_READ = {name for rule in RULES.values() for name in re.findall(r"(?<![\w:])gpuwarden_\w+", rule["expr"])}
_NOT_IN_THE_RELEASE = re.compile(r"gpuwarden_(job_|service_|host_info|kernel_log|device_outages|memory_orphaned)")


def process(pid, user="ada", **details):
    return {"pid": 5_000_000 + pid, "user": user, "memory": "8GiB", "utilization": 90} | details


def slurm_job(job_id, **details):
    """A GPU's settings while the job has it."""
    allocation = {"job_id": str(job_id), "user": "ada", "scheduler": "slurm"}
    return {"allocations": [allocation], "processes": [process(job_id, **allocation | details)]}


def training(minute):
    """Jobs of 30 hours at the power cap. Each starts on the CPUs, and then loads 70 GiB in 10 minutes."""
    run, age = divmod(minute - BUSIEST - 10, 30 * HOUR)
    if age >= 30 * HOUR - 5:
        return {"gpus": [{"nvlinks": [2] * 4}] * 2}
    loaded = min(max(age - 15, 0), 10)
    gpu = slurm_job(100 + run, memory=f"{1 + 7 * loaded}GiB", utilization=98 if loaded == 10 else 0)
    if age < 15:
        gpu["processes"] = []
    hot = {"temperature": 78, "clock_events": ["power_cap"]} if loaded == 10 else {}
    return {"gpus": [gpu | hot | {"nvlinks": [1] * 4}] * 2}


def serving(minute):
    """Services that wait all night or work a millisecond a second, through an exporter's restart."""
    service = {"user": "vllm", "uid": 998, "unit": "vllm.service", "memory": "70GiB", "age": "30d"}
    awake = 8 * HOUR <= minute % DAY < 20 * HOUR
    light = {"light_work": 0.07, "processes": [process(10 + minute // DAY, utilization=0)]}
    gpus = [{"processes": [process(1, utilization=40 * awake, **service)]}, light]
    return OFF if 20 <= minute - BUSIEST < 23 else {"gpus": gpus}


def sharing(minute):
    """MPS in exclusive mode with managed memory, and MIG devices that are cut anew each day."""
    day = (minute - BUSIEST - 40) // DAY + 10
    clients = [process(10 * day + number, kind="mps_client", utilization=0) for number in (1, 2)]
    server = process(10 * day, command="nvidia-cuda-mps-server", memory="30MiB")
    mps = {"compute_mode": "exclusive_process", "processes": [server, *clients], "orphaned_memory": "8GiB"}
    mig = {"mig": [{}] * (2 + day % 2), "processes": [process(10 * day + 3, gpu_instance=7)]}
    return {"gpus": [mps, mig]}


def upgraded(minute):
    """The driver is released and upgraded, and the host reboots into a newer exporter."""
    since = minute - BUSIEST - 30
    if 0 <= since < 18:
        return RELEASED if since < 14 else OFF
    gpu = {"profile": "a100", "nvlinks": [1, 1], "processes": [process(minute // DAY + 10 * (since > 0))]}
    return {"driver": "570.148.08" if since < 0 else "580.178.04", "gpus": [gpu]}


def workstation(minute):
    """A desktop that is switched off at night."""
    return scenario(MACHINES["rtx4080-kde"]) if 9 * HOUR + 30 <= minute % DAY < 18 * HOUR else OFF


def in_use(machine):
    """A real machine as captured, with its jobs at work and replaced each day."""
    captured = scenario(machine)

    def at_work(gpu, day):
        def work(one):
            return one | {"pid": one["pid"] + 100 * day, "utilization": 30}

        if machine["idle"]:
            return gpu
        utilization = {} if gpu["utilization"] is None else {"utilization": "auto"}
        return gpu | utilization | {"processes": list(map(work, gpu["processes"]))}

    return lambda minute: captured | {"gpus": [at_work(gpu, minute // DAY) for gpu in captured["gpus"]]}


BUSY = {host.__name__: host for host in (training, serving, sharing, upgraded, workstation)}
REAL = {name: in_use(machine) for name, machine in MACHINES.items() if machine["healthy"]}


def pages(name, host, minutes):
    """What each scrape gets, by its number. A scrape that fails has no entry."""
    found, step, exporter = {}, 60 * minutes.step, None
    with ExitStack() as running:
        for number, minute in enumerate(minutes):
            now = host(minute)
            # A new driver takes a new process.
            if now == OFF or (exporter and exporter.state.released and now != RELEASED):
                exporter = running.close()
            if now == FROZEN:
                found[number] = found[number - 1]
            elif now != OFF:
                if not exporter:
                    start = Moment(1.8e9 + 60 * minute, 60 * minute, 60 * minute)
                    exporter = SimulatedExporter(name, EXPORTER_PLAN._replace(interval=step), Policy(), start)
                    running.enter_context(closing(exporter))
                found[number] = _sample(exporter, now, step)
    return found


def _sample(exporter, now, step):
    exporter.state.released = now == RELEASED
    exporter.state.restarts += now == CRASHED
    if now in (RELEASED, CRASHED):
        page = exporter.page(Snapshot(exporter.machine.now(), fault=Fault(999, now)))
    else:
        # The driver's buffer has to reach back over a whole step, as it does at the real interval.
        exporter.machine.load(now | {"gpus": [gpu | {"sample_spacing": step / 60} for gpu in now["gpus"]]})
        page = exporter.page()
    exporter.advance(step)
    return page


def _scraped(name, host, minutes):
    target = f'job="gpuwarden",instance="{name}"' + (',may_be_off="true"' if host is workstation else "")
    got = pages(name, host, minutes)
    yield f"up{{{target}}}", {number: int(number in got) for number in range(len(minutes))}
    for series, values in values_by_series(got).items():
        metric, _, labels = series.partition("{")
        if host is upgraded and _NOT_IN_THE_RELEASE.match(metric):
            values = {number: value for number, value in values.items() if minutes[number] > BUSIEST + 40}
        if metric in _READ:
            yield f"{metric}{{{target}{',' + labels if labels else '}'}", values


def firing(folder, hosts, minutes, every=1):
    """The labels of the alerts that fire, by minute. Scrapes are a step of `minutes` apart, and rules `every` steps.

    promtool runs all groups at one interval, whatever their own.
    """
    inputs = [
        {"series": series, "values": " ".join(str(values.get(number, "stale")) for number in range(len(minutes)))}
        for name, host in hosts.items()
        for series, values in _scraped(name, host, minutes)
    ]
    # promtool has no other way to give results than to list those that a test did not expect.
    cases = [
        {"expr": 'ALERTS{alertstate="firing"}', "eval_time": f"{minute - minutes.start}m", "exp_samples": []}
        for minute in minutes
    ]
    suite = {
        "rule_files": list(map(str, FILES)),
        "evaluation_interval": f"{every * minutes.step}m",
        "group_eval_order": [group["name"] for group in GROUPS],
        "tests": [{"interval": f"{minutes.step}m", "input_series": inputs, "promql_expr_test": cases}],
    }
    (folder / "week.yml").write_text(json.dumps(suite))
    done = subprocess.run([tool("promtool"), "test", "rules", folder / "week.yml"], capture_output=True, text=True)
    output, found = done.stdout + done.stderr, defaultdict(list)
    for time, listed in re.findall(r"time: (\w+),\s+exp: nil\s+got: (.*)", output):
        since = sum(int(n) * {"w": WEEK, "d": DAY, "h": HOUR, "m": 1}[u] for n, u in re.findall(r"(\d+)([wdhm])", time))
        for labels in re.findall(r"\{(.*?)\}", listed):
            found[minutes.start + since].append(dict(re.findall(r'\b(?!__name__|alertstate)(\w+)="(.*?)"', labels)))
    assert (done.returncode == 0 or found) and "err" not in re.findall(r"(\w+): ", output), output
    return found
