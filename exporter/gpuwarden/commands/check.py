"""`gpuwarden check`."""

from argparse import ArgumentParser, Namespace

from gpuwarden.commands import arguments
from gpuwarden.model import ComputeMode
from gpuwarden.policy.file import load_policy
from gpuwarden.sharing.modes import require_mode

EXAMPLES = """
gpuwarden check --shared
gpuwarden check --exclusive 0 1
"""


def configure(parser: ArgumentParser) -> None:
    need = parser.add_mutually_exclusive_group(required=True)
    need.add_argument("--shared", action="store_true", help="several processes must be able to use the GPU")
    need.add_argument("--exclusive", action="store_true", help="the driver must keep other processes out")
    parser.add_argument("gpus", nargs="*", metavar="GPU", help="an index or a UUID (default: the visible GPUs)")
    arguments.add_policy_option(parser)


def main(options: Namespace) -> int:
    needed = ComputeMode.DEFAULT if options.shared else ComputeMode.EXCLUSIVE_PROCESS
    names = [name for listed in options.gpus for name in listed.split(",")]
    require_mode(needed, names, load_policy(options.policy_file))
    return 0
