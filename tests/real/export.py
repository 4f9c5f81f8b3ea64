"""Fetch or export published models with their real weights: `python export.py FOLDER [NAME...]`."""

import shutil
import sys
import warnings
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download

MODELS = {}


def model(build):
    MODELS[build.__name__] = build


@model
def resnet18(path):
    net = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    axes = {"images": {0: "batch", 2: "height", 3: "width"}}
    torch.onnx.export(net, (torch.rand(1, 3, 224, 224),), path, input_names=["images"], dynamic_axes=axes, dynamo=False)


@model
def minilm(path):
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        if not (folder / f"{name}.onnx").exists():
            torch.manual_seed(0)
            MODELS[name](folder / f"{name}.onnx")
