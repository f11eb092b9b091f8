import argparse
import compileall
import tempfile
from contextlib import chdir
from pathlib import Path

import livedialog
from benchmarks import speed
from benchmarks.speed import api, commands
from benchmarks.speed.bench import Bench

PARTS = (
    commands.files,
    api.in_process,
    api.corrections,
    commands.start_up,
    commands.sessions,
    commands.long_day,
    commands.other_equipment,
    commands.batches,
    commands.corpora,
)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=speed.__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    compileall.compile_dir(Path(livedialog.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # away from any config.toml
        bench = Bench(data, Path(folder))
        for name in arguments.only:
            parts[name](bench)


if __name__ == "__main__":
    main()
