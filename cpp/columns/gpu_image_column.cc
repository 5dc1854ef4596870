// Images that the engine checks and frames, and leaves to DALI to decode. Any image but a plain
// JPEG is decoded and framed here instead, and handed on as a PNM file.
#include <algorithm>
#include <cmath>

#include "columns/image_spec.h"
#include "image/plain_jpeg.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

constexpr size_t kLongestSide = 16384;  // That the hardware decoder takes.
constexpr size_t kShortestSide = 16;    // In narrower images, decoders disagree about chroma.

// How one file becomes one row. Pairs are (y, x), in pixels of the upright image. _gpu/graph.py
// reads these as an array of floats.
struct GpuFraming {
  using Pair = std::array<float, 2>;
  Pair region_start;  // What to decode.
  Pair region_size;
  Pair box_start;  // What to resize, within the region.
  Pair box_end;
  Pair resized;
  Pair placing;  // In the padding, from 0 at its start to 1 at its end.
  float flip;
};

// The column's outputs, each with an entry for each row.
enum GpuOutput : uint8_t {
  kGpuFiles,     // A list, with the bytes of each file.
  kGpuFramings,  // A GpuFraming.
  kGpuOnCpu,     // Whether the image has been decoded here.
  kGpuSize,      // It has no elements: its shape is (rows, height, width, 0).
  kGpuOutputs,
};

// Fills in one axis: 0 is y and 1 is x. `place` is where the `resized` pixels start in `out`.
void frame_axis(GpuFraming& to, size_t axis, const Axis& from, Filter filter, size_t place,
                size_t out) {
  const auto length = static_cast<double>(from.stored);
  const double begin = from.shown.begin * length;
  const double end = from.shown.end * length;
  // The filter reaches outside the box, and chroma is interpolated from a pixel further.
  const double margin = std::max(from.scale(), 1.0) * (filter == Filter::kBicubic ? 2 : 1) + 1;
  const double first = std::max(std::floor(begin - margin), 0.0);
  to.region_start[axis] = static_cast<float>(first);
  to.region_size[axis] = static_cast<float>(std::min(std::ceil(end + margin), length) - first);
  to.box_start[axis] = static_cast<float>(begin - first);
  to.box_end[axis] = static_cast<float>(end - first);
  to.resized[axis] = static_cast<float>(from.out);
  to.placing[axis] =
      static_cast<float>(place) / static_cast<float>(std::max<size_t>(out - from.out, 1));
}

GpuFraming gpu_framing(const Framing& framing, Size image) {
  GpuFraming to{};
  frame_axis(to, 0, {image.height, framing.box.y, framing.place.height()}, framing.filter,
             framing.place.top, framing.size.height);
  frame_axis(to, 1, {image.width, framing.box.x, framing.place.width()}, framing.filter,
             framing.place.left, framing.size.width);
  to.flip = framing.flip.x ? 1 : 0;
  return to;
}

Tensor file_tensor(std::string_view header, Bytes body, ColumnMemory& memory) {
  Tensor file = Tensor::dense(DType::kUint8, {header.size() + body.size()}, memory);
  copy_bytes(as_bytes(header), file.data<uint8_t>());
  // DALI reads it a few batches later, when it would have left the CPU's cache anyway.
  kernels().stream_copy(body, file.data<uint8_t>() + header.size());
  return file;
}

// PNM has no form with four channels, so those go as bare pixels.
std::string pnm_header(Size size, size_t channels) {
  if (channels == 4) return "";
  return concat(channels == 1 ? "P5\n" : "P6\n", size.width, ' ', size.height, "\n255\n");
}

class GpuImageColumn final : public Column {
 public:
  GpuImageColumn(const PlanNode& plan, WantedKeys& keys)
      : spec_(plan, keys),
        floats_(is_float(dtype_named(plan.text("dtype")))),
        force_cpu_(plan.flag("force_cpu")) {
    if (plan.text("crop") == "patch" || plan.optional_count("flip") > 1)
      throw_bad_plan("gpu_image");
  }

  size_t outputs() const override { return kGpuOutputs; }
  bool needs_first_row() const override { return spec_.needs_first_row(); }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    const Size size = spec_.begin(first_row, context);
    constexpr size_t kFloats = sizeof(GpuFraming) / sizeof(float);
    out[kGpuFiles] = Tensor::list_of(rows);
    out[kGpuFramings] = Tensor::dense(DType::kFloat32, {rows, kFloats}, context.memory);
    out[kGpuOnCpu] = Tensor::dense(DType::kBool, {rows}, context.memory);
    out[kGpuSize] =
        Tensor::dense(DType::kUint8, {rows, size.height, size.width, 0}, context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    const std::vector<int64_t>& dims = out[kGpuSize].shape;
    const Size size{static_cast<size_t>(dims[2]), static_cast<size_t>(dims[1])};
    for (size_t row = 0; row < tile.size(); ++row) {
      Tensor& file = (*out[kGpuFiles].list)[tile.out_row + row];
      GpuFraming& to = out[kGpuFramings].data<GpuFraming>()[tile.out_row + row];
      spec_.input().read(tile, row, context.files);
      spec_.input().open(tile, row, context.files, 0, context, [&](OpenImage& image) {
        const Framing framing =
            spec_.framing(image.size(), size, spec_.draws(tile, row), tile.first + row, context);
        spec_.note(image, framing, tile, row, context);
        if (floats_ && image.header().white > 255) {
          throw Fault(R"(has more than 8 bits, which a GPU would not keep; use device="cpu")")
              .fatal();
        }
        const bool on_cpu = force_cpu_ || !gpu_takes(image);
        out[kGpuOnCpu].data<bool>()[tile.out_row + row] = on_cpu;
        if (on_cpu) {
          file = file_tensor(pnm_header(size, spec_.channels()), image.render(framing),
                             context.memory);
          to = gpu_framing({{}, size, {0, 0, size.width, size.height}}, size);
        } else {
          file = file_tensor("", image.file(), context.memory);
          to = gpu_framing(framing, image.size());
        }
      });
    }
  }

 private:
  bool gpu_takes(const OpenImage& image) const {
    return spec_.channels() != 4 &&
           std::min(image.size().width, image.size().height) >= kShortestSide &&
           std::max(image.size().width, image.size().height) <= kLongestSide &&
           is_plain_jpeg(image.file());
  }

  ImageSpec spec_;
  bool floats_;
  bool force_cpu_;  // For a batch that DALI has failed on.
};

const ColumnKind kGpuImageColumn(
    "gpu_image",
    {construct_column<GpuImageColumn>,
     "key dtype channels planar height width crop crop_fraction area aspect flip orient "
     "interpolation fill background view max_pixels mean std lead force_cpu same_as"});

}  // namespace
}  // namespace fastread
