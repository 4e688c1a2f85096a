"""What schedulers have given to jobs. Where they have left no files, this costs one look at each folder."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpuwarden.host.users import UserNames
from gpuwarden.model import Gpu

if TYPE_CHECKING:
    from gpuwarden.host.allocated_jobs import AllocatedJobs

OUR_FOLDER, _JOBSTATS_FOLDER = "/run/gpuwarden-allocations", "/run/gpustat"


def folder_to_write() -> str:
    return os.environ.get("GPUWARDEN_ALLOCATIONS") or OUR_FOLDER


class Allocations:
    """With `for_own_job`, this process's job is left out. With `explain`, each unusable file is logged."""

    def __init__(self, names: UserNames, for_own_job: bool, explain: bool) -> None:
        self._names, self._for_own_job, self._explain = names, for_own_job, explain
        defaults = OUR_FOLDER, _JOBSTATS_FOLDER, os.environ.get("DCGM_HPC_JOB_MAPPING_DIR", "")
        chosen = os.environ.get("GPUWARDEN_ALLOCATIONS")
        self._folders = [chosen] if chosen else list(dict.fromkeys(filter(None, defaults)))
        self._jobs: AllocatedJobs | None = None

    def add_to(self, gpus: Sequence[Gpu]) -> Sequence[Gpu]:
        """The GPUs with their allocations, and with their processes' jobs named as those name them."""
        if self._jobs is None:
            if not any(os.access(folder, os.F_OK) for folder in self._folders):
                return gpus
            from gpuwarden.host.allocated_jobs import AllocatedJobs

            self._jobs = AllocatedJobs(self._folders, self._names, self._for_own_job, self._explain)
        return self._jobs.add_to(gpus)
