"""Who gets a slot's time. Jobs are pretended here, with a clock that the test keeps."""

from collections import Counter

from votebound_worker.slot import FairShare


class Simulation:
    def __init__(self):
        self.share, self.now = FairShare(), 0.0
        self.left, self.length = {}, {}  # by run and task: the jobs left, and the seconds of each
        self.used, self.ended = Counter(), {}

    def add(self, run, task, jobs, seconds):
        self.left[run, task], self.length[run, task] = jobs, seconds

    def work(self, seconds):
        end = self.now + seconds
        while self.left and self.now < end:
            places = self.share.preference(sorted({run for run, _ in self.left}))
            key = next(k for run, at in places for k in self.left if k[0] == run and k[1] >= at)
            self.share.charge(*key, self.length[key])
            self.now += self.length[key]
            self.used[key] += self.length[key]
            self.left[key] -= 1
            if not self.left[key]:
                del self.left[key]
                self.ended[key] = self.now


def test_runs_get_equal_time_whatever_their_jobs_and_however_late_they_come():
    slot = Simulation()
    slot.add(1, 1, 10**6, 5.0)
    slot.work(3000)
    slot.used.clear()
    slot.add(2, 2, 10**6, 0.1)
    for task in range(3, 50):
        slot.add(3, task, 10**6, 0.7)
    slot.work(600)
    for run in (1, 2, 3):
        assert 190 < sum(used for key, used in slot.used.items() if key[0] == run) < 210


def test_a_small_task_gets_past_several_huge_ones_of_its_run():
    slot = Simulation()
    for task in range(1, 6):
        slot.add(1, task, 10**6, 1.5)
    slot.add(1, 6, 10, 0.05)
    slot.work(60)
    assert slot.ended[1, 6] < 20


def test_results_of_equal_tasks_arrive_all_through_a_run():
    slot = Simulation()
    for task in range(1, 101):
        slot.add(1, task, 50, 0.7)
    slot.work(10**6)
    ends = sorted(slot.ended.values())
    assert ends[0] < 2.1 * 50 * 0.7
    assert sum(end < slot.now / 2 for end in ends) >= 25
