"""The subcommands. Each is a module with `configure(parser)`, `main(options) -> int` and perhaps `EXAMPLES`."""

import importlib
from types import ModuleType

from gpuwarden.commands.arguments import Parser

COMMANDS = {
    "serve": "run the Prometheus exporter",
    "status": "show the GPUs and who holds them",
    "pick": "print the best GPU to take, for CUDA_VISIBLE_DEVICES",
    "run": "pick and reserve GPUs, and run a command on them",
    "reserve": "keep GPUs for yourself until a set time",
    "release": "end your reservations early",
    "check": "check that the compute mode is what a program needs",
    "health": "check that every GPU is fit for work, and say what to do if not",
    "job": "show how well a job used its GPUs",
    "report": "add up GPU-hours and energy by user, account, job, model or host",
    "enforce": "warn the owners of runaway processes, and then end the processes",
    "up": "run the exporter, Prometheus, Alertmanager and Grafana from one folder",
    "init": "write out the rules, dashboards and example configuration",
    "demo": "run a simulated cluster under a real Prometheus and Alertmanager",
    "completion": "print a script that completes commands and options in your shell",
}


def parser_of(name: str) -> tuple[ModuleType, Parser]:
    summary, command = COMMANDS[name], importlib.import_module(f"gpuwarden.commands.{name}")
    parser = Parser(prog=f"gpuwarden {name}", description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False)
    parser.examples = getattr(command, "EXAMPLES", "")
    command.configure(parser)
    return command, parser
