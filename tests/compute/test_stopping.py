import _thread
import threading

import pytest

from likely.compute import OutOfTime, checkpoint, interruptibly, time_left, time_limit


def test_ctrl_c_does_not_wait_for_blocked_work_which_stops_at_its_next_checkpoint():
    released, ended, went_on = threading.Event(), threading.Event(), []

    def work():
        try:
            _thread.interrupt_main()
            released.wait(30)
            checkpoint()
            went_on.append(True)
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        interruptibly(work)
    assert not ended.is_set()
    released.set()
    assert ended.wait(30)
    assert not went_on


def test_interruptible_work_keeps_its_deadline_and_its_errors():
    with time_limit(-1):
        assert interruptibly(lambda: threading.Event().wait(0.15) or time_left()) < 0
        with pytest.raises(OutOfTime):
            interruptibly(checkpoint)
