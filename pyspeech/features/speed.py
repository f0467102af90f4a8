"""The names of speed-perturbed copies."""


def name_at(speed: float, name: str) -> str:
    """Name the copy of an utterance or speaker at a speed, as Kaldi does: `sp0.9-NAME`."""
    return name if speed == 1 else f"sp{float(speed)}-{name}"
