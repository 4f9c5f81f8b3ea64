"""Export float32 networks that nothing was tuned on, for race.py: `python architectures.py DIR [NAME...]`.

They have other batch sizes and image sizes than those of zoo.py, odd ones among them.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers
from torch import nn
from torchvision import models
from zoo import Builder, Feed, encoder, export, main, settle, tokens, yolo


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.net(images)["out"]


def images(network: Callable[[], nn.Module], batch: int, height: int, width: int, path: Path) -> list[Feed]:
    x = torch.rand(batch, 3, height, width)
    return export(path, settle(network(), x), {"images": x})


def distilbert(path: Path) -> list[Feed]:
    encoder(path, transformers.DistilBertModel(transformers.DistilBertConfig(attn_implementation="eager")))
    return [tokens(3, 77)]


IMAGE_NETWORKS: dict[str, tuple[Callable[[], nn.Module], int, int, int]] = {
    "convnext_tiny": (models.convnext_tiny, 1, 224, 224),
    "densenet121": (models.densenet121, 1, 224, 224),
    "efficientnet_b0": (models.efficientnet_b0, 1, 241, 187),
    "googlenet": (partial(models.googlenet, aux_logits=False, init_weights=False), 1, 224, 224),
    "lraspp": (Segmenter, 1, 353, 481),
    "mobilenet_v2": (models.mobilenet_v2, 4, 192, 192),
    "regnet_y_800mf": (models.regnet_y_800mf, 1, 224, 224),
    "resnet18": (models.resnet18, 8, 161, 203),
    "resnext50": (models.resnext50_32x4d, 1, 224, 224),
    "shufflenet_v2": (models.shufflenet_v2_x1_0, 1, 224, 224),
    "swin_tiny": (models.swin_t, 1, 224, 224),
}

MODELS: dict[str, Builder] = {name: partial(images, *settings) for name, settings in IMAGE_NETWORKS.items()}
MODELS["distilbert"] = distilbert
MODELS["yolo11n"] = partial(yolo, config="yolo11n.yaml", outputs=["output0"])

if __name__ == "__main__":
    main(MODELS)
