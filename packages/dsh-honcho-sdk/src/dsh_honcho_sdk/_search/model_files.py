"""Where the embedding model is kept, and the one download that puts it there."""

import importlib.util
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from dsh_honcho import UnavailableError

TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # Smallest first.


def model_folder(model: str) -> Path:
    """Give the folder of `model`: the user's own, or ours for a Hugging Face name."""
    if model.startswith("~") or Path(model).is_absolute():
        return Path(model).expanduser()
    cache = platformdirs.user_cache_path("dsh-honcho", appauthor=False)
    return cache / "models" / model.replace("/", "--")


def find_weights(model: str) -> Path | None:
    """Give the weights of `model`, if it is all here and can be run."""
    folder = model_folder(model)
    if not (model and (folder / TOKENIZER).is_file() and _can_embed()):
        return None
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def fetch_model(model: str) -> None:
    """Download `model` unless it is here, showing progress on stderr. `""` needs nothing."""
    if not model or find_weights(model):
        return
    if not _can_embed():
        raise _unavailable(model, "Install dsh-honcho-sdk[embeddings].")
    folder = model_folder(model)
    if folder == Path(model).expanduser():
        raise _unavailable(model, f"Put {TOKENIZER} and model.onnx in that folder.")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(model, TOKENIZER, local_dir=folder)
        *preferred, last = _WEIGHTS
        for name in preferred:
            with suppress(Exception):  # A model need not have each file; the last one reports.
                hf_hub_download(model, name, local_dir=folder)
                return
        hf_hub_download(model, last, local_dir=folder)
    except Exception as error:  # The hub's client raises its own, the OS's and its HTTP library's.
        next_step = "Check the network and the name in embeddingModel, then try again."
        raise _unavailable(model, next_step) from error


def _can_embed() -> bool:
    return importlib.util.find_spec("onnxruntime") is not None


def _unavailable(model: str, next_step: str) -> UnavailableError:
    cause = f"The embedding model {model} is not available, so search goes by words alone."
    return UnavailableError("model_unavailable", cause, next_step)
