"""Fetch or export published models with their real weights: `python export.py FOLDER [NAME...]`."""

import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import TensorProto, compose, helper
from sklearn.datasets import load_sample_images
from torchvision.models import detection

MODELS = {}


def model(build):
    MODELS[build.__name__] = build


class Calling(torch.nn.Module):
    """`net`, used as `function` does."""

    def __init__(self, net, function):
        super().__init__()
        self.net, self.function = net.eval(), function

    def forward(self, *inputs):
        return self.function(self.net, *inputs)


def trace(net, feed, path, axes=None, outputs=None):
    torch.onnx.export(
        net.eval(),
        tuple(feed.values()),
        path,
        input_names=list(feed),
        output_names=outputs,
        dynamic_axes=axes,
        dynamo=False,
    )


def published(name, repository, file):
    MODELS[name] = lambda path: shutil.copyfile(hf_hub_download(repository, file), path)


def pretrained(kind, repository):
    return kind.from_pretrained(repository, attn_implementation="eager")


published("minilm", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
published("minilm_quantized", "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
published("piper", "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
published("kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")


@model
def minilm_fp16(path):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(path.with_stem("minilm")), keep_io_types=True), path)


@model
def minilm_q4(path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path.with_stem("minilm")), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def kokoro_and_its_spectrum(path):
    whole = onnx.load(path.with_stem("kokoro"))
    return whole, next(node for node in whole.graph.node if node.op_type == "STFT")


@model
def kokoro_to_spectrum(path):
    part, transform = kokoro_and_its_spectrum(path)
    part.graph.output[0].CopyFrom(helper.make_tensor_value_info(transform.output[0], TensorProto.FLOAT, None))
    onnx.save(part, path)


@model
def kokoro_from_spectrum(path):
    part, transform = kokoro_and_its_spectrum(path)
    transform.CopyFrom(helper.make_node("Identity", ["spectrum"], transform.output))
    part.graph.input.append(helper.make_tensor_value_info("spectrum", TensorProto.FLOAT, [1, "frames", 11, 2]))
    onnx.save(part, path)


@model
def resnet18(path):
    net = timm.create_model("resnet18.a1_in1k", pretrained=True)
    trace(net, {"images": torch.rand(1, 3, 224, 224)}, path, {"images": {0: "batch", 2: "height", 3: "width"}})


@model
def resnet18_dynamo(path):
    net = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    shapes = [dict.fromkeys([0, 2, 3], torch.export.Dim.AUTO)]
    torch.onnx.export(net, (torch.rand(2, 3, 224, 256),), path, input_names=["images"], dynamic_shapes=shapes)


@model
def minilm_dynamo(path):
    net = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    names = ["input_ids", "attention_mask", "token_type_ids"]
    encoder = Calling(net, lambda net, *inputs: net(**dict(zip(names, inputs, strict=True))).last_hidden_state)
    inputs = tuple(torch.ones(2, 9, dtype=torch.long) for _ in names)
    shapes = [tuple(dict.fromkeys([0, 1], torch.export.Dim.AUTO) for _ in names)]
    torch.onnx.export(encoder.eval(), inputs, path, input_names=names, dynamic_shapes=shapes)


@model
def detr(path):
    net = pretrained(transformers.DetrForObjectDetection, "facebook/detr-resnet-50")
    detector = Calling(net, lambda net, images: net(images).to_tuple()[:2])
    trace(detector, {"images": torch.rand(1, 3, 320, 480)}, path, {"images": {2: "height", 3: "width"}})


def cache_of(tensors):
    cache = transformers.DynamicCache()
    for layer in range(len(tensors) // 2):
        cache.update(tensors[2 * layer], tensors[2 * layer + 1], layer)
    return cache


def tensors_of(cache):
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


@model
def gpt2(path):
    def step(net, tokens, mask, positions, *past):
        out = net(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache_of(past), use_cache=True)
        return out.logits, *tensors_of(out.past_key_values)

    past = {f"past.{k}": torch.randn(1, 12, 3, 64) for k in range(24)}
    feed = {"tokens": torch.tensor([[5, 6]]), "mask": torch.ones(1, 5).long(), "positions": torch.tensor([[3, 4]])}
    axes = {"tokens": {1: "new"}, "positions": {1: "new"}, "mask": {1: "all"}} | {name: {2: "old"} for name in past}
    trace(Calling(pretrained(transformers.GPT2LMHeadModel, "openai-community/gpt2"), step), feed | past, path, axes)


def whisper():
    return pretrained(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny")


@model
def whisper_encoder(path):
    encoder = Calling(whisper(), lambda net, features: net.model.encoder(features).last_hidden_state)
    trace(encoder, {"features": torch.randn(1, 80, 3000)}, path)


def as_branch(graph, prefix):
    """`graph` reading its inputs from the graph around it."""
    branch = compose.add_prefix_graph(graph, prefix, rename_inputs=False)
    del branch.input[:]
    return branch


@model
def whisper_decoder(path):
    """One model for the first step and the later ones, chosen by an If, as Optimum merges them."""

    def step(net, tokens, encoded, *past):
        cache = transformers.EncoderDecoderCache(cache_of(past[:8]), cache_of(past[8:]))
        out = net.model.decoder(tokens, encoder_hidden_states=encoded, past_key_values=cache, use_cache=True)
        caches = tensors_of(cache.self_attention_cache) + tensors_of(cache.cross_attention_cache)
        return net.proj_out(out.last_hidden_state), *caches

    feed = {"tokens": torch.tensor([[5, 6]]), "encoded": torch.randn(1, 1500, 384)}
    past = {f"past.{k}": torch.randn(1, 6, 3 if k < 8 else 1500, 64) for k in range(16)}
    axes = {"tokens": {1: "new"}} | {name: {2: "old" if k < 8 else "frames"} for k, name in enumerate(past)}
    outputs = ["logits", *(f"present.{k}" for k in range(16))]
    steps = []
    for inputs in [feed, feed | past]:
        trace(Calling(whisper(), step), inputs, path, axes, outputs)
        steps.append(onnx.load(path))

    first, later = (step.graph for step in steps)
    ports = {port.name: port for port in [*first.input, *later.input]}
    ports["use_cache"] = helper.make_tensor_value_info("use_cache", TensorProto.BOOL, [1])
    branches = {"then_branch": as_branch(later, "later/"), "else_branch": as_branch(first, "first/")}
    choice = helper.make_node("If", ["use_cache"], outputs, **branches)
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph([choice], "merged", ports.values(), results)
    onnx.save(helper.make_model(graph, opset_imports=steps[0].opset_import, ir_version=steps[0].ir_version), path)


def detector(net, head, path):
    """With random weights, and a threshold that a photograph passes and a grey picture does not."""
    photographs = torch.from_numpy(np.float32(load_sample_images().images) / 255).permute(0, 3, 1, 2)
    photographs = torch.nn.functional.interpolate(photographs, (512, 512), mode="bilinear")
    grey = torch.full((3, 512, 512), 0.45)
    net.eval()
    with torch.no_grad():
        for layer in net.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                layer.train()
        net(list(photographs))
        net.eval()
        head.score_thresh = 0.0
        in_grey, in_photograph = (result["scores"] for result in net([grey, photographs[0]]))
    head.score_thresh = float(max(in_grey[0], in_photograph[20])) * 1.001
    single = Calling(net, lambda net, image: tuple(net([image])[0].values()))
    trace(single, {"image": photographs[0]}, path)


@model
def ssdlite(path):
    net = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    detector(net, net, path)


@model
def faster_rcnn(path):
    net = detection.fasterrcnn_resnet50_fpn(weights_backbone=None, min_size=512, max_size=512)
    detector(net, net.roi_heads, path)


@model
def mask_rcnn(path):
    net = detection.maskrcnn_resnet50_fpn(weights_backbone=None, min_size=512, max_size=512)
    detector(net, net.roi_heads, path)


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        if not (folder / f"{name}.onnx").exists():
            torch.manual_seed(0)
            MODELS[name](folder / f"{name}.onnx")
