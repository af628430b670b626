"""A short run of the soak in benchmarks/."""

import edgerun
from benchmarks.soak import Soak, Subject
from tests.support.census import Census
from tests.support.engine import branching, until


async def test_two_hundred_unruly_tasks_get_right_results_and_leave_nothing():
    cuts = [], [1], [1, 3]
    subjects = [Subject(branching(), backends=["CpuAcc", "CpuRef"], force_unsupported=cut) for cut in cuts]
    census = Census()
    async with edgerun.open_engine(workers={"CpuAcc": 2, "CpuRef": 2}, queue_depth=8) as engine:
        for subject in subjects:
            await subject.load(engine)
        soak = Soak(engine, subjects, patience=0.05, seed=0)
        await soak.run(tasks=200, actions=8)
    assert soak.outcomes["wrong"] == 0
    assert all(soak.outcomes[name] for name in ("right", "late", "cancelled", "abandoned", "reloaded"))
    await until(lambda: not census.new())  # The thread of an abandoned stream ends on its own.
