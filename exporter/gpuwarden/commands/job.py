"""`gpuwarden job`."""

from argparse import ArgumentParser, Namespace

from gpuwarden.cluster.job import SEARCHED
from gpuwarden.commands import arguments, prometheus_options
from gpuwarden.views.as_json import as_json
from gpuwarden.views.job import view_job
from gpuwarden.views.job_table import draw_job
from gpuwarden.views.screen import Screen

EXAMPLES = """
gpuwarden job 4242
gpuwarden job research/trainer-0 --json
"""


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="a Slurm or Grid Engine job's id, or a pod as NAMESPACE/POD")
    add("--json", action="store_true", help="print a JSON document instead of a table")
    about = "how far back to look for it (default: 366d)"
    add("--window", type=arguments.duration, default=SEARCHED, metavar="DURATION", help=about)
    prometheus_options.add_source(parser)


def main(options: Namespace) -> int:
    job = view_job(prometheus_options.connect(options), options.id, options.cluster, options.window)
    print(as_json(job) if options.json else "\n".join(draw_job(job, Screen.of_stdout())))
    return 0
