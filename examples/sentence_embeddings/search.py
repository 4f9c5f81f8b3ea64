"""Rank the lines of a file by how near they are in meaning to a query: `python search.py "QUERY" FILE`.

It needs the packages huggingface_hub and tokenizers, version 1 or newer.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

import ortolan

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
MOST_TOKENS = 256
BATCH_SIZE = 32


class Embedder:
    def __init__(self, folder: Path) -> None:
        self.session = ortolan.InferenceSession(folder / MODEL)
        self.tokenizer = Tokenizer.from_file(folder / TOKENIZER).compile()

    def embed(self, sentences: list[str]) -> NDArray[np.float32]:
        """A vector of length 1 for each sentence."""
        # Ortolan takes any length, so pad to the longest sentence and not to the tokenizer's fixed size.
        encodings = self.tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(MOST_TOKENS))
        mask = np.array([encoding.attention_mask for encoding in encodings])
        known = {
            "input_ids": np.array([encoding.ids for encoding in encodings]),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        wanted = {port.name for port in self.session.get_inputs()}
        feed = {name: array for name, array in known.items() if name in wanted}
        (tokens,) = self.session.run(["last_hidden_state"], feed)

        vectors: NDArray[np.float32] = tokens.mean(axis=1, where=mask[:, :, None] == 1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("query")
    parser.add_argument("file", type=Path)
    parser.add_argument("--folder", type=Path, help=f"has {MODEL} and {TOKENIZER}; else {REPOSITORY} is downloaded")
    parser.add_argument("--top", type=int, default=5, help="how many lines to print")
    args = parser.parse_args()
    lines = [line for line in args.file.read_text(encoding="utf-8").splitlines() if line.strip()]
    embedder = Embedder(args.folder or Path(snapshot_download(REPOSITORY, allow_patterns=[MODEL, TOKENIZER])))

    (query,) = embedder.embed([args.query])
    similarities: list[float] = []
    for start in range(0, len(lines), BATCH_SIZE):
        similarities.extend(embedder.embed(lines[start : start + BATCH_SIZE]) @ query)
    for similarity, line in sorted(zip(similarities, lines, strict=True), reverse=True)[: args.top]:
        print(f"{similarity:.4f} {line}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, UnicodeError, ortolan.Error) as error:
        sys.exit(f"search.py: {error}")
