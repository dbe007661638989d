"""Counts the allowed variants of T1 jobs in Kernel Tuner: t1.py FOUND.jsonl JOB...

Kernel Tuner evaluates a job's values as Python, and so does this script. Give it only jobs that you trust.
"""

import json
import sys
from pathlib import Path

from kernel_tuner.searchspace import Searchspace


def count(job: Path) -> int:
    space = json.loads(job.read_text())["ConfigurationSpace"]
    tunables = {parameter["Name"]: eval(parameter["Values"]) for parameter in space["TuningParameters"]}
    rules = [condition["Expression"] for condition in space["Conditions"]]
    return int(Searchspace(tunables, rules, max_threads=1024).size)


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w") as found:
        for name in sys.argv[2:]:
            print(json.dumps({"job": name, "allowed": count(Path(name))}), file=found, flush=True)
