"""Runs the dashboard, noting when each block arrives and when the speaking lights change.

python -m benchmarks.live_probe NOTES.json monitor ...
"""

import atexit
import json
import sys
from collections import defaultdict
from pathlib import Path

from livedialog.cli import main as livedialog


def after(owner, name, note):
    original = getattr(owner, name)

    def noted(*arguments):
        result = original(*arguments)
        note(*arguments)
        return result

    setattr(owner, name, noted)


def main():
    from livedialog.audio.capture.device_capture import host_time
    from livedialog.audio.capture.device_clock import Track
    from livedialog.audio.capture.microphones import Microphones
    from livedialog.views import dashboard

    path, blocks, lights, notes = Path(sys.argv.pop(1)), defaultdict(list), [], {}

    def entered(live):
        notes["zero"] = live._aligner.zero / live.rate
        notes["blocks"] = [blocks[track] for track in live._aligner.tracks]

    def arrived(track, stamp, samples):
        blocks[track].append((stamp.arrived - stamp.age, stamp.arrived))

    after(Microphones, "__enter__", entered)
    after(Track, "push", arrived)

    def painted(*arguments):
        if not lights or lights[-1][1:] != notes["lit"]:
            lights.append((host_time(), *notes["lit"]))

    after(dashboard.Dashboard, "lit", lambda board, lines: notes.update(lit=board.speaking))
    after(dashboard, "paint", painted)
    atexit.register(lambda: path.write_text(json.dumps(notes | {"lights": lights}, default=bool)))
    livedialog()


if __name__ == "__main__":
    main()
