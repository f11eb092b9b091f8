"""Gets the pretrained segmentation model: from the hub's cache, the hub, or the user's folder."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from livedialog.diarization.networks import Array
from livedialog.errors import InputError, LivedialogError

# From 16 kHz sound to log probabilities (its own frames, 7), as in pyannote. The seven are nobody,
# each of three unnamed voices alone, and each pair of them.
Segmentation = Callable[[Array], Array]

REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
REVISION = "733a93b6473d019a773298e08cefa686894b1854"
FILE = "onnx/model.onnx"
SHA256 = "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25"
_BY_HAND = (
    f"download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE} on any computer, "
    "put it in a folder, and name that folder in the setting pretrained_folder"
)


def load_pretrained(folder: Path | None, announce: Callable[[str], None]) -> Segmentation:
    """The network is used only if the model is not yet cached.

    Args:
        folder: where the user keeps model.onnx, or None for the Hugging Face hub.
        announce: is told what will be downloaded, before it is.
    """
    path = _from_hub(announce) if folder is None else _in_folder(folder)
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise InputError(
            f"{path.resolve()} is damaged, or is another model (its checksum differs): "
            + ("delete it and try again" if folder is None else _BY_HAND)
        )
    return _started(content)


def _in_folder(folder: Path) -> Path:
    for path in (folder / Path(FILE).name, folder / FILE):
        if path.is_file():
            return path
    raise InputError(f"there is no {Path(FILE).name} in {folder}: {_BY_HAND}")


def _from_hub(announce: Callable[[str], None]) -> Path:
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    announce(
        f"One microphone needs a pretrained model. Downloading {REPOSITORY} (6 MB, MIT licence) "
        "from huggingface.co, once. No audio leaves this computer."
    )
    # One small file needs neither the hub's own transfer program nor symbolic links.
    for feature in ("TELEMETRY", "XET", "SYMLINKS_WARNING"):
        setattr(hub.constants, f"HF_HUB_DISABLE_{feature}", True)
    try:
        # With no network this fails at once, where a download would first retry for a while.
        address = hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION)
        hub.get_hf_file_metadata(address, token=False, timeout=10)
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION, token=False))
    except Exception as error:  # the hub passes on the errors of whichever HTTP library it uses
        raise LivedialogError(
            f"the model for one microphone could not be downloaded ({type(error).__name__}): "
            f"connect to the internet and try again, or {_BY_HAND}"
        ) from error


def _started(content: bytes) -> Segmentation:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; Windows needs the call below
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more threads spin while they wait, beside live capture
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    return lambda sound: session.run(None, {"input_values": sound[None, None]})[0][0]
