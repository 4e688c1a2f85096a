"""What each Xid means for a GPU, by the action that NVIDIA's Xid catalog asks for. A test holds the alerts to this."""

RECENT = 3600  # seconds for which a fatal one keeps a GPU unfit, and its alert firing

# Reset the GPU, or restart the host. The catalog gives no action for 167, 169 and 173, which the driver names as fatal.
FATAL = frozenset({46, 48, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158, 167, 169, 173})
# NVLink errors, which need a reset only where the kernel's line says `Fatal`.
FATAL_IF_MARKED = frozenset(range(144, 151))


def is_fatal(code: int, marked_fatal: bool = False) -> bool:
    return code in FATAL or (marked_fatal and code in FATAL_IF_MARKED)
