"""Running commands and arrays of them: locally, on Slurm and on Grid Engine."""
