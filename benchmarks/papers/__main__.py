"""Regenerates docs/measurements/papers.md: python -m benchmarks.papers DATA"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from string import Template

from threadpoolctl import threadpool_limits

from benchmarks.papers import dyads, meetings, switchboard
from recipes import corpora

HERE = Path(__file__).parent
PARTS = {
    "real dialogs": dyads.real_figures,
    "simulated dialogs": lambda data: dyads.simulated_figures(),
    "AMI": lambda data: meetings.figures(corpora.ami(data)),
    "Switchboard": lambda data: switchboard.figures(corpora.switchboard(data)),
}


def run(part: str, data: Path) -> tuple[dict[str, str], float]:
    started = time.process_time()
    with threadpool_limits(1):
        figures = PARTS[part](data)
    spent = time.process_time() - started
    print(f"{part}: {spent:.0f} s of CPU time", flush=True)
    return figures, spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ami/, switchboard/, maptask/, childes_nl/")
    parser.add_argument("--out", type=Path, default=HERE.parents[1] / "docs/measurements/papers.md")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(run, PARTS, [arguments.data] * len(PARTS)))
    figures = {name: text for part, _ in results for name, text in part.items()}
    minutes = sum(spent for _, spent in results) / 60
    page = Template((HERE / "page.md").read_text("utf-8"))
    arguments.out.write_text(page.substitute(figures, cpu_minutes=f"{minutes:.1f}"), "utf-8")
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
