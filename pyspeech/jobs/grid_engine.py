"""The back end of queue.py."""

import re
from pathlib import Path
from xml.etree import ElementTree

from pyspeech.jobs.request import Request
from pyspeech.jobs.scheduler import Ending, Scheduler, SchedulerError, call, job_id

# A resource's name, shortcut, type and relation, and whether it is requestable and consumable.
_GPUS_PER_SLOT = re.compile(r"^n?gpus? +(?:\S+ +){4}YES\b", re.MULTILINE)


class GridEngine(Scheduler):
    usual_config = Path("conf/queue.conf")
    built_in_config = """
        command qsub -V -cwd
        option time=* -l h_rt=$0
        option mem=* -l mem_free=$0
        option mem=0
        option num_threads=* -pe smp $0
        option num_threads=1
        option gpu=* -l gpu=$0
        option gpu=0
    """
    programs = ("qstat", "qdel")
    name_directive = "#$ -N {}"
    task_variable = "SGE_TASK_ID"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.variable:
            self.command += ["-t", f"{request.tasks[0]}-{request.tasks[-1]}"]
            if "max_jobs_run" in self.options:
                self.command += ["-tc", self.options["max_jobs_run"]]

    def submit(self, script: Path, queue_log: Path) -> None:
        # The script opens the queue log itself, since -o gives a meaning to ':', ',' and '$'.
        flags = ["-terse", "-sync", "n", "-S", "/bin/bash", "-j", "y", "-o", "/dev/null"]
        self.job = job_id(call([*self.command, *flags, str(script.absolute())]))

    def endings(self) -> dict[int, Ending]:
        try:
            table = ElementTree.fromstring(call(["qstat", "-xml", "-g", "d"]))
        except ElementTree.ParseError as error:
            raise SchedulerError(f"cannot read what qstat -xml printed: {error}") from None
        endings = dict.fromkeys(self.request.tasks, Ending())
        broken = []
        for row in table.iterfind(f".//job_list[JB_job_number='{self.job}']"):
            task = int(row.findtext("tasks") or self.request.tasks[0])
            endings.pop(task, None)
            if "E" in row.findtext("state", ""):
                broken.append(task)
        if broken:
            endings |= dict.fromkeys(broken, Ending(self._error(), needs_status=False))
        return endings

    def cancel(self) -> None:
        call(["qdel", self.job])

    def node_sizes(self) -> list[int]:
        if _GPUS_PER_SLOT.search(call(["qconf", "-sc"])):
            return [1]  # Each further core would reserve the GPUs again.
        queues = call(["qstat", "-f", "-xml"])
        return [int(slots) for slots in re.findall(r"<slots_total>(\d+)<", queues)]

    def _error(self) -> str:
        reason = re.search(r"^error reason[^:]*:\s*(.*)", call(["qstat", "-j", self.job]), re.M)
        return "is in Grid Engine's error state" + (f" ({reason[1]})" if reason else "")
