"""Lists the flags, the arguments and the JSON keys of a `tablehold` command, one on each line.

At a release, its output becomes `command.txt`: python tests/api/command.py target/debug/tablehold
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Calls that fill every list in every JSON result.
CALLS = [
    "load t rows.csv --partition-by kind --shard-by n --partition-meta by=me",
    ["copy", "COPY t FROM STDIN DELIMITER ',' SKIP 1", "rows.csv"],
    "flush t",
    "count t",
    "tables",
    "describe t",
    "partitions t",
    "update t --set n=3 --where n=1",
    "delete t --where n=3",
    ["alter", "t", "--add", "note string"],
    "drop-partition t kind=tawny",
    "drop t",
    "restore t --version 3",
    "history",
    "compact t --sort-by n",
    "publish t",
    "vacuum --retain 0s",
    "backup copy",
]
CALLS_AFTER_DAMAGE = ["verify", "salvage saved"]


def surface(program):
    lines = set(flags(program))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.csv").write_text("n,kind\n1,barn\n2,tawny\n")
        for call in CALLS:
            lines.update(keys(program, call, folder))
        # A version whose files are all sound stays, for the salvage to copy.
        lines.update(keys(program, "load u rows.csv", folder), keys(program, "flush u", folder))
        next(Path(folder, "db/u").glob("*.parquet")).unlink()
        for call in CALLS_AFTER_DAMAGE:
            lines.update(keys(program, call, folder))
    return sorted(lines)


def flags(program):
    def help_of(*command):
        return subprocess.check_output([program, *command, "--help"], text=True)

    commands = help_of().split("Commands:")[1].split("Options:")[0]
    for command in re.findall(r"^  ([a-z-]+) ", commands, re.MULTILINE):
        if command != "help":
            text = help_of(command)
            arguments = re.findall(r"^  ([<[])\w+[>\]](\.\.\.)?", text, re.MULTILINE)
            for at, (bracket, repeats) in enumerate(arguments, 1):
                yield f"{command} takes argument {at}{repeats}"
                if bracket == "[":
                    yield f"{command} can do without argument {at}"
            for flag, value in re.findall(r"^(?:  -\w, | {6})(--[\w-]+)( <)?", text, re.MULTILINE):
                yield f"{command} {flag}{' VALUE' if value else ''}"
            for alias in re.findall(r"\[alias(?:es)?:\s+(--[\w-]+)", text):
                yield f"{command} {alias} VALUE"


def keys(program, call, folder):
    words = call.split() if isinstance(call, str) else call
    command = [program, "--db", "db", *words, "--json"]
    printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True).stdout
    return [f"{words[0]} prints {line}" for line in shape(json.loads(printed), "$")]


def shape(value, path):
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from shape(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[]")


if __name__ == "__main__":
    print(*surface(Path(sys.argv[1]).absolute()), sep="\n")
