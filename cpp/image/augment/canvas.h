// An image while it is augmented.
#pragma once

#include "image/pixels/pixels.h"
#include "kernels/augment_kernels.h"

namespace fastread {

// A copy of an image of 1, 3 or 4 channels, as one plane after another, with the kernels and the
// scratch memory to change it in place. All memory belongs to the arena, and so to one thread.
class Canvas {
 public:
  // `pixels` are interleaved, and are not written to.
  Canvas(Bytes pixels, Size size, size_t channels, Arena& arena, const Kernels& set = kernels())
      : size_(size),
        channels_(channels),
        samples_(arena.take<uint8_t>(pixels.size())),
        arena_(&arena),
        set_(&set),
        loops_(&augment_kernels(set)) {
    channels == 1 ? copy_bytes(pixels, samples_.data())
                  : set.split_channels(pixels, channels, samples_.data());
  }

  Size size() const { return size_; }
  size_t area() const { return size_.width * size_.height; }
  size_t channels() const { return channels_; }
  // The number of channels besides alpha.
  size_t colors() const { return channels_ == 1 ? 1 : 3; }

  MutableBytes planes() const { return samples_; }
  MutableBytes plane(size_t channel) const { return samples_.subspan(channel * area(), area()); }
  RgbPlanes rgb() const { return {plane(0).data(), plane(1).data(), plane(2).data(), area()}; }
  // The pixels as they came. The result may be scratch memory.
  Bytes interleaved() {
    if (channels_ == 1) return samples_;
    const MutableBytes pixels = scratch<uint8_t>(samples_.size());
    loops_->join_channels(samples_, channels_, pixels.data());
    return pixels;
  }

  const Kernels& set() const { return *set_; }
  const AugmentKernels& loops() const { return *loops_; }

  // Uninitialised elements. Each call reuses the memory of the last, which is still in the cache.
  template <typename T>
  std::span<T> scratch(size_t count) {
    if (count * sizeof(T) > scratch_.size()) {
      scratch_ = arena_->take<uint8_t>(std::max(count * sizeof(T), 2 * scratch_.size()));
    }
    return {reinterpret_cast<T*>(scratch_.data()), count};
  }

 private:
  Size size_;
  size_t channels_;
  MutableBytes samples_;
  MutableBytes scratch_;
  Arena* arena_;
  const Kernels* set_;
  const AugmentKernels* loops_;
};

}  // namespace fastread
