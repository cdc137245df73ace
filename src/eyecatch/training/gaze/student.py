"""The networks that ship: a MobileNetV4 trunk under a top-down decoder."""

from typing import Any

import torch
from timm.layers.conv_bn_act import ConvNormAct
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

from eyecatch.training.gaze.calibration import measure_moments, prune_filters
from eyecatch.zoo.gaze_outputs import BOX_CHANNELS, CHANNEL_COUNT, FACE_CHANNEL
from eyecatch.zoo.gaze_teacher import load_backbone

# One mean and deviation for all channels, so that a pixel's byte is already its int8 code.
PIXEL_MEAN, PIXEL_DEVIATION = 114, 58
MERGED_CHANNELS = 96
# What pruning keeps: of the first layer, of the expansions at strides 16 and 32, and of the last.
_STEM_WIDTH, _EXPANSION_RATIOS, TOP_WIDTH = 24, (0.75, 0.5), 384
_CONTEXT_GAIN = 0.25  # Lowers the learning rate of a layer with many inputs.
_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


class FoldedConv(nn.Module):
    """A convolution with frozen batch statistics folded into it, which trains faster."""

    gain: Tensor

    def __init__(self, conv: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        gain = (norm.weight * (norm.running_var + norm.eps).rsqrt()).detach()
        self.register_buffer("gain", gain[:, None, None, None])
        self.bias = nn.Parameter(norm.bias.detach() - gain * norm.running_mean)
        self.stride, self.padding, self.groups = conv.stride, conv.padding, conv.groups
        # A depthwise filter's gradient would take a quarter of the time, for 4% of the weights.
        self.weight = conv.weight.requires_grad_(self.groups == 1)
        self.act = norm.act

    def select_filters(self, indices: Tensor) -> None:
        """Keep only the output channels at ``indices``."""
        self.weight = nn.Parameter(self.weight[indices], self.weight.requires_grad)
        self.bias = nn.Parameter(self.bias[indices], self.bias.requires_grad)
        self.gain = self.gain[indices]
        self.groups = len(indices) if self.groups > 1 else 1

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight * self.gain
        geometry: tuple[Any, ...] = (self.stride, self.padding, 1, self.groups)
        if self.groups > 1 and torch.is_autocast_enabled("cpu"):  # Slower in bfloat16 on a CPU.
            with torch.autocast("cpu", enabled=False):
                output = torch.conv2d(features.float(), weight, self.bias, *geometry).bfloat16()
        else:
            output = torch.conv2d(features, weight, self.bias, *geometry)
        activated: Tensor = self.act(output)
        return activated


def load_trunk(*, pretrained: bool) -> Any:
    """Return MobileNetV4 as three sequences of layers, which end at strides 8, 16 and 32."""
    backbone = load_backbone(_BACKBONE, pretrained=pretrained)
    stem = FoldedConv(backbone.conv_stem, backbone.bn1)
    stages = [_fold_batch_norm(stage) for stage in backbone.blocks]
    groups = ([stem, *stages[:2]], stages[2:3], stages[3:])
    return nn.ModuleList(nn.Sequential(*layers) for layers in groups)


class PhotoOnlyStudent(nn.Module):
    """From standardized pixels to one (image, 1, row, column) map: the network of eyecatch 0.2.0.

    The order of its layers is that of the ``parameters`` vector in 0.2.0's weights.
    """

    def __init__(self, *, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = load_trunk(pretrained=pretrained)
        self.trunk[0].requires_grad_(False)  # The largest planes, with generic filters.
        self.top_32 = ConvNormAct(960, MERGED_CHANNELS, 1, apply_act=False)
        self.lateral_16 = ConvNormAct(96, MERGED_CHANNELS, 1, apply_act=False)
        self.top_16 = ConvNormAct(MERGED_CHANNELS, 48, 3)
        self.lateral_8 = ConvNormAct(64, 48, 1, apply_act=False)
        self.local = ConvNormAct(48, 32, 3, apply_act=False)
        self.detect = ConvNormAct(48, 32, 1)
        self.mix = nn.Conv2d(32, 32, 1, bias=False)
        self.output = nn.Conv2d(32, 4, 3, padding=1, padding_mode="replicate")

    def forward(self, pixels: Tensor) -> Tensor:
        return self.decode_features(*self.extract_features(pixels))

    def extract_features(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the features at strides 8, 16 and 32. Those at 16 have the last merged in."""
        fine = self.trunk[0](pixels)
        middle = self.trunk[1](fine)
        coarse = self.trunk[2](middle)
        return fine, torch.relu(self.lateral_16(middle) + _upsample(self.top_32(coarse))), coarse

    def decode_features(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        """Return the network's output for the result of `extract_features`."""
        return pixel_shuffle(self.decode_attention(fine, middle)[1], 2)

    def decode_attention(self, fine: Tensor, middle: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last hidden layer and the photo map's four channels, both at stride 8."""
        merged = self.lateral_8(fine) + _upsample(self.top_16(middle))
        local, detected = self.local(merged), self.detect(merged)
        # Dividing each feature by its mean over the image lets rare features stand out.
        rarity = detected / (detected + (8 * detected.mean((2, 3), keepdim=True) + 0.05))
        hidden = torch.relu(local + 4 * self.mix(rarity)).float()
        with torch.autocast(fine.device.type, enabled=False):
            return hidden, self.output(hidden)


class Student(PhotoOnlyStudent):
    """A pruned trunk and a second decoder, which gives the cells of `zoo.gaze_outputs`."""

    def __init__(self) -> None:
        super().__init__()
        prune_network(self)
        self.head_16 = nn.Sequential(
            ConvNormAct(MERGED_CHANNELS, 96, 3, groups=96, apply_act=False),
            ConvNormAct(96, 96, 1),
            ConvNormAct(96, 40, 1, apply_act=False),
        )
        self.head_8 = ConvNormAct(64, 40, 1, apply_act=False)
        self.head = nn.Sequential(
            ConvNormAct(40, 40, 3, groups=40, apply_act=False), ConvNormAct(40, 48, 1)
        )
        self.head_output = nn.Linear(48 + 32, CHANNEL_COUNT - 4)
        self.head_context = nn.Linear(TOP_WIDTH, CHANNEL_COUNT - 4, bias=False)
        with torch.no_grad():
            self.head_context.weight.zero_()
            # Each map starts without a checker pattern, and faces start rare and 3 cells wide.
            weight, bias = self.head_output.weight, self.head_output.bias
            weight[: FACE_CHANNEL - 4] = weight[: FACE_CHANNEL - 4 : 4].repeat_interleave(4, 0)
            weight *= 0.5
            bias[:] = 0
            bias[FACE_CHANNEL - 4] = -4
            bias[BOX_CHANNELS.stop - 6 : BOX_CHANNELS.stop - 4] = 1

    def decode_features(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        # This branch runs first, as export leaves all operators from the image mean on in float.
        head = self.head(torch.relu(self.head_8(fine) + _upsample(self.head_16(middle))))
        hidden, photo = self.decode_attention(fine, middle)
        with torch.autocast(fine.device.type, enabled=False):
            others = self.head_output(
                torch.cat([head.float().permute(0, 2, 3, 1), hidden.permute(0, 2, 3, 1)], 3)
            )
            # The image as a whole decides its content type, and how likely faces and text are.
            context = self.head_context(_CONTEXT_GAIN * coarse.float().mean((2, 3)))
        return torch.cat([photo.permute(0, 2, 3, 1), others + context[:, None, None]], 3)


def standardize_pixels(images: Tensor) -> Tensor:
    """Convert (image, 3, height, width) values from 0 to 255 to a network's input."""
    return ((images - PIXEL_MEAN) / PIXEL_DEVIATION).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def balance_trunk(trunk: Any, inputs: Tensor) -> None:
    """Scale down the largest channels at stride 16 and scale their consumers up, to equal output.

    Some are over ten times the median, and would dominate the decoder and the int8 range.
    """
    peaks = trunk[1](trunk[0](inputs)).abs().amax((2, 3)).mean(0)
    excess = (peaks / (1.5 * peaks.median() + 1e-12)).clamp(min=1)
    residual_blocks = list(trunk[1][0])
    for block in residual_blocks:
        block.pw_proj.gain /= excess[:, None, None, None]
        block.pw_proj.bias /= excess
    for block in [*residual_blocks[1:], trunk[2][0][0]]:
        if isinstance(block.dw_start, FoldedConv):
            block.dw_start.gain *= excess[:, None, None, None]
        else:
            block.pw_exp.weight *= excess[:, None, None]


@torch.no_grad()
def prune_network(network: PhotoOnlyStudent, inputs: Tensor | None = None) -> None:
    """Narrow the trunk's wide layers in place, with the least error on ``inputs``.

    Without ``inputs`` only the shapes are right, for parameters that are loaded afterwards.
    """
    trunk = network.trunk
    # The layers that produce some channels, the layer that consumes them, and how many are kept.
    chains = [([trunk[0][0]], trunk[0][1][0], _STEM_WIDTH)]
    for blocks, ratio in zip((trunk[1][0], trunk[2][0]), _EXPANSION_RATIOS, strict=True):
        for block in blocks:
            producers = [p for p in (block.pw_exp, block.dw_mid) if isinstance(p, FoldedConv)]
            chains.append(
                (producers, block.pw_proj, 16 * round(ratio * len(block.pw_exp.bias) / 16))
            )
    chains.append(([trunk[2][1][0]], network.top_32.conv, TOP_WIDTH))
    consumers = [consumer for _, consumer, _ in chains]
    moments = [] if inputs is None else measure_moments(network, consumers, inputs)
    for index, (producers, consumer, width) in enumerate(chains):
        kept, filters = torch.arange(width), consumer.weight[:, :width].clone()
        if moments:
            gain = getattr(consumer, "gain", 1)
            kept, filters = prune_filters((gain * consumer.weight).cpu(), moments[index], width)
            filters = (filters.to(consumer.weight.device) / gain).nan_to_num(0, 0, 0)
        consumer.weight = nn.Parameter(filters, consumer.weight.requires_grad)
        for producer in producers:
            producer.select_filters(kept)


def _upsample(features: Tensor) -> Tensor:
    with torch.autocast(features.device.type, enabled=False):  # Autocast would widen it to float32.
        return interpolate(features, scale_factor=2.0, mode="bilinear")


def _fold_batch_norm(module: Any) -> nn.Module:
    """Replace each pair of a convolution and a normalization in ``module`` by a `FoldedConv`."""
    if hasattr(module, "conv"):
        return FoldedConv(module.conv, module.bn1 if hasattr(module, "bn1") else module.bn)
    for name, child in module.named_children():
        module.add_module(name, _fold_batch_norm(child))
    container: nn.Module = module
    return container
