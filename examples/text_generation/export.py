"""Export a chat model with 4-bit weights for generate.py: `python export.py FOLDER [REPOSITORY]`.

It needs torch, transformers, onnx and onnxruntime, and downloads the model from Hugging Face.
"""

import sys
import warnings
from pathlib import Path

import onnx
import torch
import transformers
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


class Step(torch.nn.Module):
    """Reads some tokens, and gives the scores of the next one and the longer cache."""

    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        out = self.net(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache, logits_to_keep=1)
        return out.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def main(folder: str, repository: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    transformers.AutoTokenizer.from_pretrained(repository).save_pretrained(folder)
    net = transformers.AutoModelForCausalLM.from_pretrained(repository, attn_implementation="eager", dtype="float32")
    config = net.config
    feed = {"tokens": torch.tensor([[5, 6]]), "mask": torch.ones(1, 5).long(), "positions": torch.tensor([[3, 4]])}
    axes = {"tokens": {1: "new"}, "mask": {1: "all"}, "positions": {1: "new"}}
    for index in range(2 * config.num_hidden_layers):
        feed[f"past.{index}"] = torch.zeros(1, config.num_key_value_heads, 3, config.head_dim)
        axes[f"past.{index}"] = {2: "old"}

    path = Path(folder, "model.onnx")
    torch.onnx.export(
        Step(net).eval(), tuple(feed.values()), path, input_names=list(feed), dynamic_axes=axes, dynamo=False
    )
    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    main(*sys.argv[1:])
