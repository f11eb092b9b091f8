"""Make the synthetic demo from demo.txt: two public-domain Piper voices in one simulated room.

    uv run --group bench python -m recordings.make_demo

Piper varies its delivery, so each run gives a slightly different demo.ogg and demo.rttm.
"""

from pathlib import Path

import numpy as np
import soundfile

from livedialog.formats.rttm import speech_lines
from livedialog.frames import spans_of, to_frames
from livedialog.turns.activity import speaks
from simulation.rooms import Room, amplitude, record, rms
from simulation.scenes import Talk
from simulation.voices import FRAME, RATE, say

HERE = Path(__file__).parent
VOICES = {"A": "ljspeech", "B": "john"}
ASIDE_DB = -4
ROOM = Room(leak_db=-12, rt60=0.35, gains_db=(0, -3), floor_db=(-40, -40))


def perform(script):
    placements, floor_end, free = [], 0, [0, 0]
    for line in script.splitlines():
        if line.startswith("#"):
            continue
        who, offset, text = line.split(maxsplit=2)
        speaker = list(VOICES).index(who.upper())
        sound = say(VOICES[who.upper()], text)
        start = max(floor_end + to_frames(float(offset)), free[speaker])
        free[speaker] = start + len(sound) // FRAME
        gain = amplitude(0 if who.isupper() else ASIDE_DB) / rms(sound)
        placements.append((speaker, start, sound * gain))
        if who.isupper():
            floor_end = free[speaker]
    return Talk.of(placements, max(free) + to_frames(1))


def main():
    talk = perform((HERE / "demo.txt").read_text())
    audio = record(talk.tracks, ROOM, np.random.default_rng(0))
    with soundfile.SoundFile(HERE / "demo.ogg", "w", RATE, 2, compression_level=0.6) as file:
        file.comment = "Synthetic: two text-to-speech voices in a simulated room"
        # libsndfile's Vorbis encoder overflows the stack on one long write.
        for block in np.array_split(audio, len(audio) // RATE):
            file.write(block)
    truth = talk.acoustic_truth
    spurts = [spans_of(speaks(truth, index)) for index in range(len(VOICES))]
    (HERE / "demo.rttm").write_text(speech_lines("demo", list(VOICES), spurts))


if __name__ == "__main__":
    main()
