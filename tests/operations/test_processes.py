import os
import signal
import time
from functools import partial

import pytest

from careplus.exceptions import CarePlusError
from careplus.operations.processes import in_another_process


def work_until_stopped(folder):
    try:
        (folder / "began").touch()
        time.sleep(60)
    finally:
        (folder / "tidied").touch()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_task_tidies_up_when_the_run_is_stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt), in_another_process("it", partial(work_until_stopped, tmp_path)):
        while not (tmp_path / "began").exists():
            time.sleep(0.01)
        raise KeyboardInterrupt
    assert (tmp_path / "tidied").exists()


def test_a_task_that_is_killed_is_one_plain_error():
    with pytest.raises(CarePlusError, match="process for it was killed"), in_another_process("it", die) as task:
        task.result()
