"""Kaldi's conf/slurm.conf and conf/queue.conf, which turn options into a scheduler's flags."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import UserError, suggest
from pyspeech.storage.textfile import read_uncompressed_lines

_SETTING = re.compile(r"(option|default)\s+([\w-]+)=(\S+)\s*(.*)")
_FORMS = "'command PROGRAM FLAGS', 'option NAME=VALUE FLAGS' or 'default NAME=VALUE'"


@dataclass(frozen=True)
class SiteConfig:
    source: str
    command: list[str]
    flags: dict[str, dict[str, list[str]]]
    """For each option, the flags of each value. `*` stands for any other value."""
    defaults: dict[str, str]

    def submit_command(self, options: Mapping[str, str]) -> list[str]:
        """Give the program that submits a job, and the flags for these options."""
        command = list(self.command)
        for name, value in options.items():
            if name not in self.flags:
                hint = (
                    f" ({suggest(_switch(name), map(_switch, self.flags))})" if self.flags else ""
                )
                raise UserError(f"{self.source} has no 'option {name}=' for {_switch(name)}{hint}")
            flags = self.flags[name].get(value, self.flags[name].get("*"))
            if flags is None:
                allowed = ", ".join(self.flags[name])
                raise UserError(f"{self.source} allows {_switch(name)} {allowed}, not '{value}'")
            command += [flag.replace("$0", value) for flag in flags]
        return command


def load(named: str | None, usual: Path, built_in: str) -> SiteConfig:
    """Read the file that --config names, or else the usual one, or else the built-in text."""
    if named is None and not usual.exists():
        return _parse(f"the built-in {usual.name}", enumerate(built_in.splitlines(), 1))
    path = usual if named is None else Path(named)
    return _parse(str(path), read_uncompressed_lines(path))


def _parse(source: str, lines: Iterable[tuple[int, str]]) -> SiteConfig:
    command: list[str] = []
    flags: dict[str, dict[str, list[str]]] = {}
    defaults = {}
    for number, raw in lines:
        line = raw.partition("#")[0].strip()
        setting = _SETTING.fullmatch(line)
        try:
            if setting and setting[1] == "option":
                flags.setdefault(setting[2].replace("-", "_"), {})[setting[3]] = _split(setting[4])
            elif setting:
                defaults[setting[2].replace("-", "_")] = setting[3]
            elif re.match(r"command\s", line):
                command = _split(line)[1:]
            elif line:
                raise ValueError(f"expected {_FORMS}")
        except ValueError as error:
            raise UserError(f"{source}, line {number}: cannot read '{line}': {error}") from None
    if not command:
        raise UserError(f"{source} needs a line such as 'command sbatch' or 'command qsub'")
    return SiteConfig(source, command, flags, defaults)


def _split(text: str) -> list[str]:
    return [os.path.expanduser(os.path.expandvars(word)) for word in shlex.split(text)]


def _switch(name: str) -> str:
    return "--" + name.replace("_", "-")
