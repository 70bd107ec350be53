"""Runs one job in mem0's environment: a JSON object in on stdin, and one line out on stdout."""

import json
import logging
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

_MAX_TOKENS = 256  # MiniLM's published limit.


class Embedder:
    """Our embedding model behind mem0's interface."""

    def __init__(self, weights: str, tokenizer: str) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer).compile()
        self.known: dict[str, list[float]] = {}
        """Precomputed vectors, used for work that is not timed."""

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        import numpy as np

        if text in self.known:
            return self.known[text]
        *body, end = self._tokenizer.encode(text, padding=None, truncation=None).ids
        ids = np.array([[*body[: _MAX_TOKENS - 1], end]], np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        pooled = self._session.run(None, feed)[0][0].mean(axis=0)
        return (pooled / np.linalg.norm(pooled)).tolist()

    def embed_batch(self, texts: list[str], memory_action: str = "add") -> list[list[float]]:
        return [self.embed(text) for text in texts]


class Mem0:
    """mem0 with `infer=False` and its default vector store, in `folder`."""

    def __init__(self, folder: Path, embedder: Embedder, *, best: bool) -> None:
        from mem0 import Memory

        folder.mkdir(parents=True, exist_ok=True)
        store = {"path": str(folder / "qdrant"), "embedding_model_dims": 384}
        self._memory = Memory.from_config(
            {"vector_store": {"config": store}, "history_db_path": str(folder / "history.db")}
        )
        self._memory.embedding_model = self._embedder = embedder
        if best:
            self._memory.vector_store._bm25_encoder = _keyword_encoder(folder)

    def load(self, memories: dict[str, str], vectors: Sequence[list[float]] = ()) -> None:
        self._embedder.known.update(zip(memories.values(), vectors, strict=False))
        for source_id, text in memories.items():
            self._memory.add(text, user_id="user", infer=False, metadata={"source": source_id})

    def rank(self, query: str, limit: int) -> list[str]:
        found = self._memory.search(query, top_k=limit, filters={"user_id": "user"})
        return [item["metadata"]["source"] for item in found["results"]]

    def rankings(self, queries: list[str], limit: int) -> list[list[str]]:
        return [self.rank(query, limit) for query in queries]

    def replay(self, sessions: list[tuple[list[str], dict[str, str]]]) -> list[list[str]]:
        """For each session, search for its prompts, and then add its memories.

        The searches use mem0's default limit and threshold.
        """
        rankings = []
        for prompts, memories in sessions:
            for prompt in prompts:
                found = self._memory.search(prompt, filters={"user_id": "user"})
                rankings.append([item["metadata"]["source"] for item in found["results"]])
            self.load(memories)
        return rankings

    def search_seconds(self, queries: list[str]) -> list[float]:
        """Time each search, with the embedding of its query."""
        seconds = []
        for query in queries:
            start = time.perf_counter()
            self.rank(query, 10)
            seconds.append(time.perf_counter() - start)
        return seconds


def _keyword_encoder(folder: Path) -> object:
    """Return mem0's own BM25 encoder, with spaCy's stop words in place of a list it would fetch."""
    from fastembed import SparseTextEmbedding
    from mem0.utils.spacy_models import get_nlp_full
    from spacy.lang.en import STOP_WORDS

    if get_nlp_full() is None:  # Otherwise mem0 would silently run without it, and score too low.
        raise SystemExit("spaCy could not load en_core_web_sm.")
    (folder / "english.txt").write_text("\n".join(STOP_WORDS), encoding="utf-8")
    return SparseTextEmbedding("Qdrant/bm25", str(folder), specific_model_path=str(folder))


def _refuse_network(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError("The benchmark makes no request.")


def main() -> None:
    job = json.load(sys.stdin)
    os.environ.update(
        MEM0_TELEMETRY="False",
        MEM0_DIR=job["home"],
        ORT_DISABLE_TELEMETRY="1",
        HF_HUB_OFFLINE="1",
        OPENAI_API_KEY="unused",
    )
    sys.addaudithook(_refuse_network)
    logging.disable(logging.WARNING)  # The default install warns at each start that it lacks BM25.
    embedder, stores, results = Embedder(*job["model"]), {}, []
    for folder, method, *arguments in job["calls"]:
        if folder not in stores:
            stores[folder] = Mem0(Path(folder), embedder, best=job["best"])
        results.append(getattr(stores[folder], method)(*arguments))
    print(json.dumps(results), flush=True)
    for store in stores.values():
        store._memory.vector_store.client.close()


if __name__ == "__main__":
    main()
