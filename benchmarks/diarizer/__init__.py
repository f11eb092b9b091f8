"""The diarizer beside sherpa-onnx and diart: `python -m benchmarks.diarizer --help`."""
