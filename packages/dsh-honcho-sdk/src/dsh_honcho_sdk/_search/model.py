"""Turns text into vectors with a small ONNX model."""

import functools
import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.

import numpy as np
import onnxruntime
import tokenizers

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._text.analysis import is_foreign, without_label
from dsh_honcho_sdk._text.item_questions import questions_of, without_questions
from dsh_honcho_sdk._text.prose import prose

_QUERY_TOKENS = 32  # Embedding the query takes most of a search's time.
_PASSAGE_TOKENS = 128
_EXTRACT_TOKENS = 56
"""The token limit for a passage of several lines, whose start usually gives its subject."""
_MULTILINGUAL_VOCABULARY = 60_000
_OTHER_SCRIPTS = re.compile("[\u0370-\u1dff\u2e80-\ud7ff\uff00-\uffef]+")
_DIGEST = re.compile(r"\w{32,}", re.ASCII)
_MIN_DIMENSIONS = 64  # The index compares vectors by whole 64-bit words of their signs.
_SAMPLE = "Where does `make ship` send Zoë's 42 qxzv invoices? 发票 🙂 "


class Model:
    """A sentence encoder with mean pooling. Several threads may use it at once."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [item.name for item in self._session.get_inputs()]
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        self._multilingual = self._tokenizer.get_vocab_size() > _MULTILINGUAL_VOCABULARY
        self.broken = False
        """Whether the model has started to fail on every text."""
        with weights.open("rb") as file:
            self.id = int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:6])
            """Identifies the weights in the store. With other weights, all is embedded again."""

    def check(self) -> int:
        """Return the vector size. Raise if a short, long or unusual text cannot be embedded."""
        longest = self._encode(_SAMPLE * 40, _PASSAGE_TOKENS)
        # The weights may cover fewer tokens than the tokenizer has.
        last_token = self._tokenizer.get_vocab_size() - 1
        sizes = {len(self._embed(ids)) for ids in (longest, [longest[0], last_token, longest[-1]])}
        if len(sizes) > 1 or min(sizes) < _MIN_DIMENSIONS:
            raise ValueError(f"its vectors must have one size, of {_MIN_DIMENSIONS} or more")
        return sizes.pop()

    def embed_query(self, text: str) -> Array | None:
        """Return a unit vector, or None if the model cannot read most of `text` or fails on it."""
        text = _DIGEST.sub("", text).strip()
        readable = self._readable(text)
        if len(readable.encode()) * 2 <= len(text.encode()):
            return None
        vector = self._embed_or_zeros(readable, _QUERY_TOKENS)
        return vector if vector.any() else None

    def embed_passages(self, texts: Sequence[str]) -> list[bytes]:
        """Return an int8 vector for each text. Discard them if `broken` is set afterwards."""
        # One at a time: a quantized model's output would depend on the rest of a batch.
        return [self._embed_passage(without_label(text).strip()) for text in texts]

    def _embed_passage(self, passage: str) -> bytes:
        # A digest item's questions weigh as much as its text. Each is embedded by itself, because
        # the model may be able to read only some of them.
        own = self._mean_vector([without_questions(passage)])
        vector = own + self._mean_vector(questions_of(passage))
        if not np.any(vector):
            return self._zero_vector
        return bytes(np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8))

    def _mean_vector(self, texts: Sequence[str]) -> Array | float:
        """Return the mean of the vectors of `texts` at unit length, or 0 if none has a vector."""
        vectors = []
        for text in texts:
            readable = self._readable(prose(text))
            # A text with no word that the model can read would be near every short query.
            if any(map(str.isalnum, readable)):
                limit = _EXTRACT_TOKENS if "\n" in text else _PASSAGE_TOKENS
                vectors.append(self._embed_or_zeros(readable, limit))
        total = sum(filter(np.any, vectors), start=0.0)
        return total / (np.linalg.norm(total) or 1)

    @functools.cached_property
    def _zero_vector(self) -> bytes:
        return bytes(len(self._embed_or_zeros("", _PASSAGE_TOKENS)))

    def _readable(self, text: str) -> str:
        # Hashes are removed: they mean nothing to the model, and would use up the token limit.
        text = _DIGEST.sub(" ", text)
        if self._multilingual:
            return text
        # To an English model all Chinese or German texts look alike, and so would all be relevant.
        return "" if is_foreign(text) else _OTHER_SCRIPTS.sub(" ", text)

    def _embed_or_zeros(self, text: str, max_tokens: int) -> Array:
        """Embed `text`. If the model fails on it alone, return zeros, which match no query."""
        # onnxruntime and tokenizers raise bare exceptions, which may quote the text.
        if not self.broken:
            with suppress(Exception):
                return self._embed(self._encode(text, max_tokens))
            with suppress(Exception):
                return np.zeros(self.check(), np.float32)
        self.broken = True
        return np.zeros(0, np.float32)

    def _encode(self, text: str, max_tokens: int) -> list[int]:
        *start, end_mark = self._tokenizer.encode(text, padding=None, truncation=None).ids
        return [*start[: max_tokens - 1], end_mark]

    def _embed(self, token_ids: list[int]) -> Array:
        ids = np.array([token_ids], np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        if unknown := set(self._inputs) - feed.keys():
            raise ValueError(f"it takes the unknown input {min(unknown)}")
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        if states.shape[:-1] != ids.shape:
            raise ValueError("its first output is not one vector for each token")
        pooled: Array = states[0].mean(axis=0)
        norm = np.linalg.norm(pooled)
        if not 0 < norm < np.inf:
            raise ValueError("its output is zero or not finite")
        pooled /= norm
        return pooled
