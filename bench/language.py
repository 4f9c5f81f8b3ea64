"""Time language models as a program uses them: `python language.py MODEL.onnx... [--prompt N] [--tokens N]`.

A model reads a prompt, and then one token after another with the cache that it returned, so no two runs have the same
shapes. Its first input takes the tokens, and the others have "mask", "position" or "past" in their names. A model that
takes only one token at a time is given a cache of the prompt's length instead of a prompt.

An engine is any module with ONNX Runtime's Python interface. All get the same tokens, and the first is the subject.
"""

import argparse
import importlib
import os
import statistics
import time
from pathlib import Path
from typing import Any

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
import numpy as np

Array = np.typing.NDArray[Any]

ROUNDS = 3
PAUSE_SECONDS = 0.1  # lets spinning worker threads go to sleep
TOKEN_IDS = 1000  # any vocabulary has that many
CACHE_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Decoder:
    def __init__(self, engine: str, file: Path, threads: int) -> None:
        module = importlib.import_module(engine)
        options = module.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = module.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
        self.ports = {port.name: port for port in self.session.get_inputs()}
        self.cache_names = [name for name in self.ports if name.startswith("past")]
        self.takes_prompts = self.session.get_inputs()[0].shape[-1] != 1
        self.cache: list[Array] = []
        self.length = 0

    def restart(self, length: int) -> None:
        ports = [self.ports[name] for name in self.cache_names]
        self.cache = [np.zeros((1, p.shape[1], length, p.shape[3]), CACHE_TYPES[p.type]) for p in ports]
        self.length = length

    def read(self, tokens: Array) -> float:
        """Extends the cache, and returns the seconds that this took."""
        start, self.length = self.length, self.length + len(tokens)
        feed = dict(zip(self.cache_names, self.cache, strict=True))
        for name in self.ports.keys() - feed.keys():
            if "mask" in name:
                feed[name] = np.ones((1, self.length), np.int64)
            else:
                feed[name] = np.arange(start, self.length)[None] if "position" in name else tokens[None]
        began = time.perf_counter()
        _, *self.cache = self.session.run(None, feed)
        return time.perf_counter() - began


def rates(decoder: Decoder, prompt: Array, tokens: Array) -> dict[str, float]:
    """Tokens per second."""
    time.sleep(PAUSE_SECONDS)
    decoder.restart(0 if decoder.takes_prompts else len(prompt))
    found = {"prompt": len(prompt) / decoder.read(prompt)} if decoder.takes_prompts else {}
    if decoder.cache_names:
        found["decoding"] = len(tokens) / sum(decoder.read(token) for token in tokens[:, None])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--engines", nargs="+", default=["ortolan", "onnxruntime"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--prompt", type=int, default=512, help="its length in tokens")
    parser.add_argument("--tokens", type=int, default=32, help="how many follow the prompt")
    args = parser.parse_args()
    prompt, tokens = (np.random.default_rng(0).integers(TOKEN_IDS, size=size) for size in (args.prompt, args.tokens))
    for file in args.models:
        decoders = [Decoder(engine, file, args.threads) for engine in args.engines]
        rounds = [[rates(decoder, prompt, tokens) for decoder in decoders] for _ in range(ROUNDS)]
        for phase in rounds[0][0]:
            medians = [statistics.median(found[phase] for found in turns) for turns in zip(*rounds, strict=True)]
            cells = [f"{engine} {rate:.4g}" for engine, rate in zip(args.engines, medians, strict=True)]
            ratio = f"{medians[0] / max(medians[1:]):.2f}x" if len(medians) > 1 else ""
            print(f"{file} {phase} {ratio} | tokens per second:", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
