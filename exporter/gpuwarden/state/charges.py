"""What each party owes for a stint. No sum over parties exceeds the slot's own time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from gpuwarden.model import Allocation, Process
from gpuwarden.policy.holders import holding
from gpuwarden.policy.ownership import allocation_of, is_service, job_of
from gpuwarden.state.credit import Credit
from gpuwarden.state.energy import IDLE_DRAW
from gpuwarden.state.stints import Stint

# The driver's samples and ours do not end together, so a stint may lack one that the next stint has.
_OUT_OF_STEP = 0.25


class Party(NamedTuple):
    """A person or a service, in one job or outside any."""

    user: str
    unit: str = ""  # only for a service
    job_id: str = ""


class JobUsers(Protocol):
    def user_of(self, job_id: str) -> str: ...


class Charge(NamedTuple):
    """In the slot's seconds, of which `busy` and `wasted` are None while unknown."""

    party: Party
    held: float
    busy: float | None
    wasted: float | None
    energy_share: float  # of the stint's


def charges(stint: Stint, credit: Credit | None, jobs: JobUsers, known_empty: bool) -> Iterator[Charge]:
    """`known_empty` says that a slot without processes did no work, even if its utilization is unknown."""

    def party_of(process: Process) -> Party:
        owner, allocation = process.owner, allocation_of(process.owner, stint.allocations)
        if job_id := allocation.job_id if allocation else job_of(owner):
            return Party(jobs.user_of(job_id), job_id=job_id)
        return Party(owner.user, unit=owner.unit if is_service(owner) else "")

    holders = holding([*stint.processes, *stint.passing])
    parties = dict.fromkeys([*(_party_given(one, jobs) for one in stint.allocations), *map(party_of, holders)])
    ratio, observed = stint.utilization or (None, 0.0)
    if ratio is None and known_empty and not holders:
        ratio, observed, credit = 0.0, stint.seconds, []
    work: dict[Party, float] = defaultdict(float)
    if ratio is not None and len(parties) == 1 and stint.allocations and stint.allocations[0].job_id:
        work[next(iter(parties))], credit = ratio, []  # all that runs on a job's own GPU is the job's, seen or not
    for process, part in credit or ():
        work[party_of(process)] += part
    unclaimed = max(0.0, (ratio or 0) - sum(work.values())) if credit is not None else 0.0
    # Users share a slot equally, and a user's jobs share that part.
    parts_of_user = Counter([party[:2] for party in parties])
    for party in parties:
        share = 1 / len(parts_of_user) / parts_of_user[party[:2]]
        if credit is None:
            yield Charge(party, stint.seconds * share, busy=None, wasted=None, energy_share=share)
        else:
            wasted = max(0.0, share * (1 - unclaimed) - work[party]) * min(observed + _OUT_OF_STEP, stint.seconds)
            # What a card draws while it waits is for those who hold it, and the rest for those whose work it does.
            energy_share = (IDLE_DRAW * share + work[party]) / (IDLE_DRAW + (ratio or 0))
            yield Charge(party, stint.seconds * share, work[party] * observed, wasted, energy_share)


def _party_given(allocation: Allocation, jobs: JobUsers) -> Party:
    return Party(jobs.user_of(allocation.job_id) if allocation.job_id else allocation.user, job_id=allocation.job_id)
