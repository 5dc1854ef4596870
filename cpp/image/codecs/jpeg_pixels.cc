#include "image/codecs/jpeg_pixels.h"

#include <algorithm>

namespace fastread {
namespace {

// The samples of one component, in the last two rows of MCUs.
class Plane {
 public:
  Plane() = default;
  // `across` and `down` are its blocks in an MCU.
  Plane(const jpeg_component_info& component, size_t across, size_t down,
        const huffman::Window& window, Arena& arena)
      : quantizers_(component.quant_table->quantval),
        across_(across),
        down_(down),
        blocks_(window.columns * across),
        left_(window.first_column * across * DCTSIZE),
        stride_(size_class(kCacheLine + blocks_ * DCTSIZE + JpegKernels::kOverrun)),
        data_(arena.take<uint8_t>(2 * down * DCTSIZE * stride_).data() + kCacheLine) {}

  uint8_t* at(size_t x, size_t y) const {
    return data_ + (y & (2 * down_ * DCTSIZE - 1)) * stride_ + (x - left_);
  }

  // Decodes a row of MCUs of `per_mcu` blocks, in which this component starts at `first`. Returns
  // where the next one starts.
  const DctBlock* add_row(size_t row, const DctBlock* first, size_t per_mcu,
                          const JpegKernels& kernels) const {
    for (size_t i = 0; i < down_; ++i, first += across_) {
      const BlockRun run{first, across_ == 2 ? 1 : per_mcu, 2 / across_ * per_mcu, blocks_};
      if (!kernels.inverse_dct(run, quantizers_, at(left_, (row * down_ + i) * DCTSIZE), stride_))
        throw huffman::IrregularScan();
    }
    return first;
  }

  // Repeats the samples at the image's left and right edges, for a filter to read.
  void extend_row(size_t row, size_t width) const {
    for (size_t y = row * DCTSIZE; y < (row + 1) * DCTSIZE; ++y) {
      if (left_ == 0) at(0, y)[-1] = *at(0, y);
      if (width <= left_ + blocks_ * DCTSIZE) *at(width, y) = *at(width - 1, y);
    }
  }

 private:
  const uint16_t* quantizers_ = nullptr;
  size_t across_ = 0;
  size_t down_ = 0;
  size_t blocks_ = 0;
  size_t left_ = 0;
  size_t stride_ = 0;
  uint8_t* data_ = nullptr;
};

// Makes the pixels of one region, from the top down.
class Painter {
 public:
  Painter(const jpeg_decompress_struct& jpeg, const huffman::Window& window, Size luma_blocks,
          Region region, const JpegKernels& kernels, Arena& arena)
      : kernels_(&kernels),
        components_(static_cast<size_t>(jpeg.num_components)),
        per_mcu_(static_cast<size_t>(jpeg.blocks_in_MCU)),
        luma_blocks_(luma_blocks),
        chroma_{ceil_div(jpeg.image_width, luma_blocks.width),
                ceil_div(jpeg.image_height, luma_blocks.height)} {
    const auto channels = static_cast<size_t>(jpeg.output_components);
    const size_t stride = region.width() * channels;
    pixels_ = {arena.take<uint8_t>(stride * region.height() + JpegKernels::kOverrun).data(), region,
               channels, stride};
    planes_[0] = {jpeg.comp_info[0], luma_blocks.width, luma_blocks.height, window, arena};
    for (size_t c = 1; c < components_; ++c) planes_[c] = {jpeg.comp_info[c], 1, 1, window, arena};
    for (MutableBytes& row : chroma_rows_) {
      row = arena.take<uint8_t>(region.width() + JpegKernels::kOverrun);
      if (components_ == 1) std::ranges::fill(row, 128);
    }
  }

  const Pixels& pixels() const { return pixels_; }

  void add_row(size_t row, const DctBlock* blocks) const {
    for (size_t c = 0; c < components_; ++c) {
      blocks = planes_[c].add_row(row, blocks, per_mcu_, *kernels_);
      if (c != 0 && luma_blocks_.width == 2) planes_[c].extend_row(row, chroma_.width);
    }
  }

  void paint(size_t y) const {
    const Region& region = pixels_.region;
    std::array<const uint8_t*, 3> in{planes_[0].at(region.left, y), chroma_rows_[0].data(),
                                     chroma_rows_[1].data()};
    if (pixels_.channels == 1)
      return copy_bytes({in[0], region.width()}, pixels_.at(region.left, y));
    for (size_t c = 1; c < components_; ++c)
      in[c] = luma_blocks_.width == 1 ? planes_[c].at(region.left, y) : doubled_chroma(c, y);
    kernels_->rgb_from_ycbcr(in, region.width(), pixels_.at(region.left, y));
  }

 private:
  // libjpeg's "fancy" upsampling, with its rounding.
  const uint8_t* doubled_chroma(size_t component, size_t y) const {
    using Rounding = std::array<int16_t, 2>;
    const bool halved_down = luma_blocks_.height == 2;
    const size_t near = halved_down ? y / 2 : y;
    const size_t far = !halved_down ? near
                       : y % 2 == 0 ? std::max<size_t>(near, 1) - 1
                                    : std::min(near + 1, chroma_.height - 1);
    const size_t left = pixels_.region.left / 2;
    uint8_t* const out = chroma_rows_[component - 1].data();
    kernels_->double_chroma(planes_[component].at(left, near), planes_[component].at(left, far),
                            ceil_div(pixels_.region.right, 2) - left,
                            halved_down ? Rounding{8, 7} : Rounding{4, 8}, out);
    return out + pixels_.region.left % 2;
  }

  const JpegKernels* kernels_;
  size_t components_;
  size_t per_mcu_;
  Size luma_blocks_;  // In one MCU.
  Size chroma_;       // In samples.
  Pixels pixels_;
  std::array<Plane, 3> planes_;
  std::array<MutableBytes, 2> chroma_rows_;  // At full width. Those of a gray image are neutral.
};

}  // namespace

bool has_usual_pixels(const jpeg_decompress_struct& jpeg) {
  if (jpeg.scale_denom != 1 || jpeg.output_components == 4) return false;
  if (jpeg.num_components == 1) return true;
  // libjpeg does not interpolate chroma that is only one or two samples wide.
  if (jpeg.jpeg_color_space != JCS_YCbCr || jpeg.image_width <= 4) return false;
  for (int c = 0; c < jpeg.num_components; ++c) {
    const jpeg_component_info& own = jpeg.comp_info[c];
    if (jpeg.cur_comp_info[c] != &own || own.h_samp_factor > (c == 0 ? 2 : 1) ||
        own.v_samp_factor > own.h_samp_factor) {
      return false;
    }
  }
  return true;
}

Pixels decode_usual_pixels(huffman::Decompressor& jpeg, Bytes file, Region region,
                           const JpegKernels& kernels, Arena& arena) {
  const jpeg_component_info& luma = jpeg.comp_info[0];
  const Size blocks{static_cast<size_t>(luma.MCU_width), static_cast<size_t>(luma.MCU_height)};
  // Halved chroma is interpolated from the samples beside it.
  const Size margin{2 * (blocks.width - 1), 2 * (blocks.height - 1)};
  const Region needed{region.left - std::min(region.left, margin.width),
                      region.top - std::min(region.top, margin.height),
                      std::min<size_t>(region.right + margin.width, jpeg.image_width),
                      std::min<size_t>(region.bottom + margin.height, jpeg.image_height)};
  huffman::CoefficientRows& rows = jpeg.start_rows(file, needed, arena);
  const Painter painter(jpeg, rows.window(), blocks, region, kernels, arena);
  const size_t mcu_height = blocks.height * DCTSIZE;
  size_t y = region.top;
  for (size_t row = rows.window().first_row; row < rows.window().end_row; ++row) {
    painter.add_row(row, rows.row(row));
    const bool last = row + 1 == rows.window().end_row;
    const size_t ready = last ? region.bottom : (row + 1) * mcu_height - margin.height;
    for (; y < std::min(ready, region.bottom); ++y) painter.paint(y);
  }
  rows.finish();
  return painter.pixels();
}

}  // namespace fastread
