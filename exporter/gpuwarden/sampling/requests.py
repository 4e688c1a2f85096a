"""What a sampling child can be asked for, as one byte each."""

FULL, BRIEF, LAST_XIDS = b"f", b"b", b"x"
