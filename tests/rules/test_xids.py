"""The Xid alerts sort every code as policy/xids.py does."""

from itertools import combinations

import pytest

from gpuwarden.policy import xids
from support.rules import check_history

CODES = set(range(1, 201))
CLASSES = xids.FATAL, xids.FATAL_IF_MARKED, xids.APPLICATION, xids.IGNORED


def test_no_code_is_in_two_classes():
    assert [one & other for one, other in combinations(CLASSES, 2) if one & other] == []


@pytest.mark.parametrize(
    ("evidence", "nvlink_errors"),
    [
        (["kernel_log_readable 1", 'unfit{gpu="0",reason="fatal_xid"} 1'], "Critical"),
        (["kernel_log_readable 1"], None),
        (["kernel_log_readable 0"], "Warning"),
    ],
    ids=["marked fatal", "not marked", "unknown"],
)
def test_each_code_fires_the_alert_of_its_class_and_no_other(tmp_path, evidence, nvlink_errors):
    classes = {"Critical": xids.FATAL, "ApplicationFault": xids.APPLICATION, "Warning": CODES.difference(*CLASSES)}
    if nvlink_errors:
        classes[nvlink_errors] |= xids.FATAL_IF_MARKED
    lines = [f'xid_last_timestamp_seconds{{gpu="0",xid="{code}"}} 0' for code in CODES]
    page = "".join(f"gpuwarden_{line}\n" for line in ("sample_timestamp_seconds 0", *evidence, *lines))
    expected = [{"alertname": f"GPUXid{name}", "xid": code} for name, codes in classes.items() for code in codes]
    firing = 'group by (alertname, xid) (ALERTS{alertstate="firing"})'
    check_history(tmp_path, {0: page.encode()}, [(firing, 0, expected)])
