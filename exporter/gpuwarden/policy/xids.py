"""What each Xid means for a GPU, by the action that NVIDIA's Xid catalog asks for. A test holds the alerts to this."""

RECENT = 3600  # seconds for which a fatal one keeps a GPU unfit, and its alert firing

# Reset the GPU, or restart the host. The catalog gives no action for 167, 169 and 173, which the driver names as fatal.
FATAL = frozenset({46, 48, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158, 167, 169, 173})
# NVLink errors, which need a reset only where the kernel's line says `Fatal`.
FATAL_IF_MARKED = frozenset(range(144, 151))
# The program that caused one must be restarted, and the GPU needs nothing.
APPLICATION = frozenset(
    {8, 11, 13, 25, 31, 32, 39, 40, 41, 60, *range(68, 73), 75, 76, 77, 80, *range(82, 87), 88, 89, 94}
    | {*range(96, 106), *range(126, 136), 139}
)
# Nothing to do. 45 is the clean-up after another error or a kill, and 154 repeats the recovery action, which we read.
IGNORED = frozenset({37, 38, 43, 44, 45, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 154, 157, 160, 161})
# Any other code is for a person to look at, such as 54 (a power cable), 78 (old software) and 142 (ask the vendor).


def is_fatal(code: int, marked_fatal: bool = False) -> bool:
    return code in FATAL or (marked_fatal and code in FATAL_IF_MARKED)
