"""Answer a question with a language model from export.py: `python generate.py FOLDER "QUESTION"`.

It needs the package tokenizers, version 1 or newer.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import ortolan

PROMPT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
END_OF_TURN = "<|im_end|>"


def likeliest_tokens(session: ortolan.InferenceSession, prompt: list[int]) -> Iterator[int]:
    ports = [port for port in session.get_inputs() if port.name.startswith("past")]
    cache = {
        port.name: np.zeros([size if isinstance(size, int) else 0 for size in port.shape], np.float32) for port in ports
    }
    new, length = prompt, 0
    while True:
        positions = np.arange(length, length + len(new))
        length += len(new)
        feed = {"tokens": np.array([new]), "mask": np.ones((1, length), np.int64), "positions": positions[None]}
        scores, *longer = session.run(None, feed | cache)
        cache = dict(zip(cache, longer, strict=True))
        new = [int(scores[0, -1].argmax())]
        yield new[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=128, help="the most that the answer may have")
    args = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json")).compile()
    session = ortolan.InferenceSession(args.folder / "model.onnx")

    tokens = likeliest_tokens(session, tokenizer.encode(PROMPT.format(args.question)).ids)
    answer = takewhile(lambda token: token != tokenizer.token_to_id(END_OF_TURN), islice(tokens, args.tokens))
    stream, times = tokenizer.decode_stream(), []
    for token in answer:
        print(stream.step(token) or "", end="", flush=True)
        times.append(time.perf_counter())
    print()
    if len(times) > 1:
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.0f} tokens per second", file=sys.stderr)


if __name__ == "__main__":
    main()
