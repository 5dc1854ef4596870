"""The array that a GPU image feature gives."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastread import _native
from fastread._base.numbers import numpy_type
from fastread._gpu.loans import lend

# DLPack's numbers for a kind of device, and for each dtype's kind and bits.
_HOST, _CUDA = 1, 2
_TYPES = {"uint8": (1, 8), "float16": (2, 16), "float32": (2, 32), "bfloat16": (4, 16)}


class GpuArray:
    """Pixels in GPU memory. Any framework's `from_dlpack` takes them with no copy.

    They are complete when they are delivered, so any stream may read them. The memory is reused
    only once the array and all tensors made from it are gone, and the GPU has finished all the
    work that was queued by then.

    >>> images = fr.files("pets/cat/*", fr.Image(8, device="gpu"))[:]
    >>> images.shape, images.dtype, type(images.numpy())
    ((2, 8, 8, 3), dtype('uint8'), <class 'numpy.ndarray'>)
    """

    def __init__(
        self, loan: _native.Loan, address: int, shape: tuple[int, ...], dtype: str, gpu: int | None
    ) -> None:
        self._loan, self._address, self._shape, self._gpu = loan, address, shape, gpu
        self._dtype = numpy_type(dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the pixels."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def device(self) -> str:
        """`"gpu:N"`, or `"cpu"` under `FASTREAD_DALI_DEVICE=cpu`."""
        return "cpu" if self._gpu is None else f"gpu:{self._gpu}"

    def numpy(self) -> NDArray[Any]:
        """Returns a copy in host memory."""
        return np.array(self._dali_bytes().as_cpu()).view(self.dtype).reshape(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, row: int) -> GpuArray:
        if self.ndim <= 3 or not hasattr(row, "__index__"):
            raise TypeError("a GpuArray gives whole images only; for more, use from_dlpack first")
        address = self._address + range(len(self))[row] * self._bytes // len(self)
        return GpuArray(self._loan, address, self.shape[1:], self.dtype.name, self._gpu)

    def __repr__(self) -> str:
        return f"<fastread.GpuArray {self.dtype}{list(self.shape)} on {self.device}>"

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        own = self.__dlpack_device__()
        wanted = own if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        array = self
        if wanted != own:
            if wanted != (_HOST, 0) or copy is False:
                raise BufferError(
                    f"these pixels are on {self.device}, and can be copied only to the host; take "
                    "them there, and have your framework move them"
                )
            host = self.numpy()
            array = GpuArray(lend(host, None), host.ctypes.data, self.shape, self.dtype.name, None)
        elif copy:
            array = array_of(
                self._dali_bytes()._make_copy(), self.shape, self.dtype.name, self._gpu
            )
        return array._loan.capsule(array._address, self.shape, _TYPES[self.dtype.name], wanted)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_HOST, 0) if self._gpu is None else (_CUDA, self._gpu)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a GpuArray reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    @property
    def _bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def _dali_bytes(self) -> Any:
        from nvidia.dali import tensors

        device = self.__dlpack_device__()
        capsule = self._loan.capsule(self._address, (self._bytes,), _TYPES["uint8"], device)
        return (tensors.TensorCPU if self._gpu is None else tensors.TensorGPU)(capsule)


def array_of(tensor: Any, shape: tuple[int, ...], dtype: str, gpu: int | None) -> GpuArray:
    """Returns a view of all of a DALI tensor."""
    return GpuArray(lend(tensor, gpu), tensor.data_ptr(), shape, dtype, gpu)
