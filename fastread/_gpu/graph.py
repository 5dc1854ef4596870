"""The DALI operators for one Image feature. They are the same for the GPU and the CPU."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from nvidia.dali import fn, types

from fastread._features.image import Image
from fastread._gpu import work
from fastread._gpu.branches import Node, branch, when
from fastread._gpu.steps import steps_for

_FILTERS = {
    "bilinear": types.INTERP_LINEAR,
    "bicubic": types.INTERP_CUBIC,
    "nearest": types.INTERP_NN,
}


@dataclass(frozen=True)
class Graph:
    """Turns the inputs that a `Work` has into a batch of pictures."""

    image: Image
    on_gpu: bool
    regions: bool
    mixes: bool

    def define(self) -> Node:
        """Adds the operators to the current pipeline, and returns its output."""
        data = fn.external_source(name="bytes", dtype=types.UINT8, ndim=1, no_copy=True)
        pictures = fn.external_source(name="pictures", dtype=types.FLOAT, ndim=1)
        finished = pictures[work.ROUTE] == work.FINISHED
        pixels = branch(finished, self._uploaded_whole, self._made, data, pictures)
        if self.mixes:
            pixels = _mixed(pixels, pictures)
        return _as_dtype(pixels, self.image.dtype, may_be_float=self.mixes)

    @property
    def _normalised_type(self) -> Any:
        return types.UINT8 if self.image.dtype == "uint8" else types.FLOAT

    def _uploaded(self, data: Node, size: Node, layout: str, dtype: Any) -> Node:
        height, width = size[0], size[1]
        sides = {"H": height, "W": width, "C": height * 0 + self.image.channels}
        shape = _integers(fn.stack(*(sides[axis] for axis in layout)))
        data = data.gpu() if self.on_gpu else data
        return fn.reinterpret(data, shape=shape, dtype=dtype, layout=layout)

    def _uploaded_whole(self, data: Node, pictures: Node) -> Node:
        return self._uploaded(data, pictures[work.STORED], self.image.layout, self._normalised_type)

    def _made(self, data: Node, pictures: Node) -> Node:
        """Decodes, frames, augments, normalises and erases."""
        image = self.image
        pixels = self._framed(self._decoded(data, pictures), pictures)
        functions, at = steps_for(image), work.PICTURE_FLOATS
        step_slots, erasure_slots = image._gpu_slots
        for names in step_slots:
            choice, values = pictures[at], pictures[at + 1 : at + work.OPERATION_FLOATS]
            at += work.OPERATION_FLOATS
            for number, name in enumerate(names, 1):
                pixels = when(choice == number, functions[name], pixels, values)
        pixels = fn.crop_mirror_normalize(
            pixels,
            mean=np.full(image.channels, image.mean or 0.0).tolist(),
            std=np.full(image.channels, image.std or 1.0).tolist(),
            dtype=self._normalised_type,
            output_layout=image.layout,
        )
        for _ in range(erasure_slots):
            erasure = pictures[at : at + work.ERASURE_FLOATS]
            at += work.ERASURE_FLOATS
            pixels = when(erasure[2] > 0, partial(_erased, image.channels), pixels, erasure)
        return pixels

    def _decoded(self, data: Node, pictures: Node) -> Node:
        def as_pixels(data: Node, pictures: Node) -> Node:
            return self._uploaded(data, pictures[work.STORED], "HWC", types.UINT8)

        if self.image.cpu_share == 1:
            return as_pixels(data, pictures)
        pixels = branch(pictures[work.ROUTE] == work.JPEG, self._jpegs, as_pixels, data, pictures)
        if (self.image.copies or 1) == 1:
            return pixels
        return fn.permute_batch(pixels, indices=_integers(pictures[work.SOURCE]))

    def _jpegs(self, data: Node, pictures: Node) -> Node:
        image = self.image
        options = {"output_type": types.GRAY if image.channels == 1 else types.RGB}
        if self.on_gpu:
            options |= {
                "device": "mixed",
                "hw_decoder_load": image.hw_decoder_load,
                "jpeg_fancy_upsampling": image.smooth_chroma,
                # Pinned threads of several decoders, or ranks, would crowd onto the first cores.
                "affine": False,
            }
        if not self.regions:
            return fn.decoders.image(data, **options)
        return fn.decoders.image_slice(
            data,
            pictures[work.REGION_START],
            pictures[work.REGION_SIZE],
            axis_names="HW",
            normalized_anchor=False,
            normalized_shape=False,
            **options,
        )

    def _framed(self, pixels: Node, pictures: Node) -> Node:
        image = self.image
        start, end = pictures[work.BOX_START], pictures[work.BOX_END]
        if self.regions:
            origin = pictures[work.REGION_START]
            start, end = start - origin, end - origin
        pixels = fn.resize(
            pixels,
            size=pictures[work.RESIZED],
            roi_start=start,
            roi_end=end,
            interp_type=_FILTERS[image.interpolation],
        )
        transpose = partial(fn.transpose, perm=(1, 0, 2), output_layout="HWC")
        pixels = when(pictures[work.TRANSPOSED] > 0, transpose, pixels)
        if image.size is None or not (image.crop in ("pad", "patch") or image.resize):
            return pixels
        return fn.slice(
            pixels,
            start=_integers(-pictures[work.CORNER]),
            shape=image.size,
            axis_names="HW",
            out_of_bounds_policy="pad",
            fill_values=image.fill,
        )


def _integers(values: Node) -> Node:
    return fn.cast(values, dtype=types.INT32)


def _erased(channels: int, pixels: Node, erasure: Node) -> Node:
    value = erasure[4 : 4 + channels]
    return fn.erase(
        pixels, anchor=erasure[:2], shape=erasure[2:4], fill_value=value, axis_names="HW"
    )


def _mixed(pixels: Node, pictures: Node) -> Node:
    """Gives float32. In the pasted box, nothing is added to the partner's pixels."""

    def without_box(values: Node, pictures: Node) -> Node:
        start, size = pictures[work.PASTED_START], pictures[work.PASTED_SIZE]
        return fn.erase(values, anchor=start, shape=size, axis_names="HW")

    partner = fn.permute_batch(pixels, indices=_integers(pictures[work.PARTNER]))
    size = pictures[work.PASTED_SIZE]
    own = (pixels * 1.0 - partner) * pictures[work.OWN_SHARE]
    return partner + when(size[0] * size[1] > 0, without_box, own, pictures)


def _as_dtype(pixels: Node, dtype: str, *, may_be_float: bool) -> Node:
    """`pixels` are float32, or else uint8 already. DALI has no bfloat16, so that is its bits."""
    if dtype == "bfloat16":
        bits = fn.reinterpret(pixels, dtype=types.UINT32)
        one, under_half, unit = (types.Constant(n, types.UINT32) for n in (1, 0x7FFF, 0x10000))
        # Halves round to even.
        return fn.cast((bits + (((bits // unit) & one) + under_half)) // unit, dtype=types.UINT16)
    if dtype == "float16":
        return fn.cast(pixels, dtype=types.FLOAT16)
    return fn.cast(pixels, dtype=types.UINT8) if dtype == "uint8" and may_be_float else pixels
