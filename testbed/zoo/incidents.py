"""Runs the zoo's incidents, traced with the stock SDK.

Each runs ROUNDS times in a span called NAME, and its healthy twin in a span called
"NAME control". The faults that need root are made by the test, and named in the environment.
"""

import argparse
import importlib
import os
import pkgutil
from contextlib import nullcontext

import families
from stage import actors, load, tracing
from stage.scene import INCIDENTS, run

ROUNDS = int(os.environ.get("ROUNDS", "3"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--list", action="store_true", help="say what each incident is")
    parser.add_argument("--load", action="store_true", help="run unrelated work beside them")
    parser.add_argument("--outside", action="store_true", help="be the parent of the unwatched culprits")
    arguments = parser.parse_args()
    for family in pkgutil.iter_modules(families.__path__, "families."):
        importlib.import_module(family.name)

    if arguments.list:
        for name, incident in INCIDENTS.items():
            print(f"{name}: {incident.story}")
    elif arguments.outside:
        actors.serve_outside()
    else:
        with actors.spawner(), tracing.started("zoo"), load.beside() if arguments.load else nullcontext():
            for name in arguments.names:
                run(name, ROUNDS)


if __name__ == "__main__":
    main()
