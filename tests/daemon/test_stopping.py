import subprocess
import sys

SCRIPT = """
import signal, time
from gpuwarden.stopping import stop_at_signals

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

stop_at_signals()
try:
    Finalized()
    time.sleep(60)
finally:
    signal.raise_signal(signal.SIGINT)
    print("cleaned up")
"""


def test_a_signal_in_a_finalizer_is_not_lost_and_a_second_does_not_cut_in():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout, done.stderr) == (0, "cleaned up\n", "")
