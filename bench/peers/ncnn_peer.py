"""ncnn, through its Python module."""

import tempfile

import ncnn
import numpy as np

from .layers import Layer, LayerData
from .race import BenchError, Entrant, Tensor, python_timer

WINOGRAD_TILES = (2, 4, 6)


def convolution(layer: Layer, data: LayerData, tile: int = 0) -> Entrant:
    """Stays in ncnn's packed layout. A tile of 0 lets ncnn choose from the shape hints."""
    net = ncnn.Net()
    pool = ncnn.UnlockedPoolAllocator()
    options = net.opt
    options.num_threads = 1
    options.use_vulkan_compute = options.use_fp16_storage = options.use_bf16_storage = False
    options.workspace_allocator = pool
    for size in WINOGRAD_TILES:
        setattr(options, f"use_winograd{size}3_convolution", tile in (0, size))

    before, after = (
        f"-23330=4,3,{w},{h},{c}" for c, h, w in (data.input.shape, data.expected.shape)
    )
    # The Noop hands us the input as ncnn would pack it between two layers.
    failed = net.load_param_mem(
        f"7767517\n3 3\nInput input 0 1 input {before}\nNoop pack 1 1 input packed {before}\n"
        f"Convolution conv 1 1 packed output {after} 0={layer.output_channels} 1={layer.kernel} "
        f"3={layer.stride} 4={layer.kernel // 2} 5=1 6={data.weights.size} 9=1\n"
    )
    with tempfile.NamedTemporaryFile() as file:
        file.write(bytes(4) + data.weights.tobytes() + data.bias.tobytes())  # tag 0: float32
        file.flush()
        if failed or net.load_model(file.name):
            raise BenchError("ncnn cannot load the layer")
    with net.create_extractor() as extractor:
        extractor.input("input", ncnn.Mat(data.input).clone())
        _, packed = extractor.extract("packed", type=1)
    conv, result = net.layers()[-1], ncnn.Mat()

    def output(_keep_alive: object = (net, pool)) -> Tensor:
        return np.array(ncnn.convert_packing(result, 1))

    run = python_timer(lambda: conv.forward(bottom_blob=packed, top_blob=result, opt=options))
    return Entrant("ncnn", run, output, f"tile {tile}" if tile else "default")


def image_to_tensor(pixels: Tensor, mean: Tensor, scale: float) -> Entrant:
    means, scales = mean.tolist(), [scale] * 3

    def convert(image: Tensor) -> ncnn.Mat:
        height, width, _ = image.shape
        tensor = ncnn.Mat.from_pixels(image, ncnn.Mat.PixelType.PIXEL_BGR2RGB, width, height)
        tensor.substract_mean_normalize(means, scales)
        return tensor

    # What one pixel costs is mostly Python's doing, so it is not charged to ncnn.
    one_pixel = pixels[:1, :1].copy()
    overhead = python_timer(lambda: convert(one_pixel))(100, 0)
    run = python_timer(lambda: convert(pixels))
    return Entrant(
        "ncnn",
        lambda calls, seconds: run(calls, seconds) - overhead,
        lambda: np.array(convert(pixels)),
    )
