"""Running commands and arrays of them: locally, on Slurm and on Grid Engine."""

REQUEUE_STATUS = 75
"""The exit status of a command that has saved its work and asks to be run again (EX_TEMPFAIL)."""
