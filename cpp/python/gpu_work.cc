#include "python/gpu_work.h"

#include <pybind11/numpy.h>

namespace py = pybind11;

namespace fastread {

GpuWork::GpuWork(const Batch& batch, std::shared_ptr<const Reader> reader)
    : owners_{std::move(reader), batch.loan} {
  for (const Reader::Entry& entry : owners_.reader->columns()) {
    if (!entry.column->for_gpu()) continue;
    const auto* files = batch.tensors[entry.first_output + kGpuFiles].data<Bytes>();
    const auto* framings = batch.tensors[entry.first_output + kGpuFraming].data<GpuFraming>();
    columns_.push_back({{files, files + batch.rows}, {framings, framings + batch.rows}});
  }
}

py::list GpuWork::to_python() const {
  auto owners = std::make_unique<Owners>(owners_);
  const py::capsule owner(owners.get(), [](void* owned) {
    std::default_delete<Owners>()(static_cast<Owners*>(owned));
  });
  std::ignore = owners.release();
  py::list columns;
  for (const Images& images : columns_) {
    py::list files;
    for (const Bytes file : images.files) {
      files.append(py::array_t<uint8_t>(std::ssize(file), file.data(), owner));
    }
    py::array_t<float> framings({images.framings.size(), sizeof(GpuFraming) / sizeof(float)});
    std::ranges::copy(images.framings, reinterpret_cast<GpuFraming*>(framings.mutable_data()));
    columns.append(py::make_tuple(files, framings));
  }
  return columns;
}

}  // namespace fastread
