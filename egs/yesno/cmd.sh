# shellcheck shell=bash
# The queue wrappers: run.py on this machine, slurm.py, queue.py for Grid Engine, or a site's own.
# Options may follow, as in "slurm.py --mem 4G". --cmd overrides both.

export cpu_cmd="run.py"
export train_cmd="run.py"
