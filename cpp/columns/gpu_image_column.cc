// Images for a GPU. The engine checks each, and draws its framing and augmentation. It leaves a
// plain JPEG to DALI, unless the row falls to the CPU's share, and decodes any other image itself.
#include <algorithm>
#include <cmath>

#include "columns/gpu_picture.h"
#include "columns/image_frames.h"
#include "columns/image_writer.h"
#include "image/augment/operations.h"
#include "image/plain_jpeg.h"
#include "order/draws.h"

namespace fastread {
namespace {

constexpr size_t kLongestSide = 16384;  // That the hardware decoder takes.
constexpr size_t kShortestSide = 16;    // In narrower images, decoders disagree about chroma.
constexpr size_t kMostGpuSlots = 64;

// Fills in one axis of the stored image: 0 is y and 1 is x.
void frame_axis(GpuPicture& to, size_t axis, const Axis& from, Filter filter) {
  const auto length = static_cast<double>(from.stored);
  const double begin = (from.mirrored ? 1 - from.shown.end : from.shown.begin) * length;
  const double end = (from.mirrored ? 1 - from.shown.begin : from.shown.end) * length;
  // The filter reaches outside the box, and chroma is interpolated from a pixel further.
  const double margin = std::max(from.scale(), 1.0) * (filter == Filter::kBicubic ? 2 : 1) + 1;
  const double first = std::max(std::floor(begin - margin), 0.0);
  to.stored[axis] = static_cast<float>(length);
  to.region_start[axis] = static_cast<float>(first);
  to.region_size[axis] = static_cast<float>(std::min(std::ceil(end + margin), length) - first);
  to.box_start[axis] = static_cast<float>(from.reversed() ? end : begin);
  to.box_end[axis] = static_cast<float>(from.reversed() ? begin : end);
  to.resized[axis] = static_cast<float>(from.out);
}

GpuPicture gpu_picture(GpuRoute route, const Placement& placement, Filter filter) {
  GpuPicture to{};
  to.route = static_cast<float>(route);
  frame_axis(to, 0, placement.down, filter);
  frame_axis(to, 1, placement.across, filter);
  to.transposed = placement.transposed ? 1 : 0;
  to.corner = gpu_pair(placement.place.top, placement.place.left);
  to.own_share = 1;
  return to;
}

// For a picture that the engine has already cropped and resized.
GpuPicture framed_picture(GpuRoute route, Size size) {
  const Framing whole{{}, size, {0, 0, size.width, size.height}};
  return gpu_picture(route, placement_of(whole, size, 1), whole.filter);
}

Tensor joined_bytes(std::span<const Bytes> parts, ColumnMemory& memory) {
  size_t size = 0;
  for (const Bytes part : parts) size += part.size();
  Tensor joined = Tensor::dense(DType::kUint8, {size}, memory);
  auto* out = joined.data<uint8_t>();
  for (const Bytes part : parts) {
    // DALI reads it a few batches later, when it would have left the CPU's cache anyway.
    kernels().stream_copy(part, out);
    out += part.size();
  }
  return joined;
}

// False if there are more erasures than slots, or one is of noise, which only the engine can draw.
bool fill_erasures(std::span<const Erasure> erasures, std::span<GpuErasure> slots) {
  if (erasures.size() > slots.size()) return false;
  for (size_t i = 0; i < erasures.size(); ++i) {
    const auto& [region, value, noise_key] = erasures[i];
    if (!value) return false;
    slots[i] = {gpu_pair(region.top, region.left), gpu_pair(region.height(), region.width()),
                *value};
  }
  return true;
}

class GpuImageColumn final : public Column {
 public:
  GpuImageColumn(const PlanNode& plan, WantedKeys& keys)
      : images_(plan, keys),
        writer_(plan, images_.recipe(),
                is_float(dtype_named(plan.text("dtype"))) ? DType::kFloat32 : DType::kUint8),
        cpu_share_(plan.has("cpu_share") ? plan.real("cpu_share") : 0),
        erasure_slots_(plan.optional_count("erasures").value_or(0)) {
    for (const PlanNode& slot : plan.nodes("slots")) {
      slot.expect_fields("steps");
      const std::vector<std::string_view> names = slot.texts("steps");
      slots_.emplace_back(names.begin(), names.end());
    }
    if (std::max(slots_.size(), erasure_slots_) > kMostGpuSlots) throw_bad_plan("slots");
  }

  size_t outputs() const override { return kGpuOutputs; }
  bool needs_first_row() const override { return spec_.needs_first_row(); }
  // Rows that the CPU decodes are the largest, and take the most work.
  size_t row_bytes() const override {
    const size_t samples = pictures_ * spec_.size().width * spec_.size().height * spec_.channels();
    return cpu_share_ > 0 ? samples : 0;
  }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    const Size size = spec_.begin(first_row, context);
    const auto table = [&](size_t entries, size_t entry_bytes) {
      return Tensor::dense(DType::kFloat32, {rows, pictures_, entries, entry_bytes / sizeof(float)},
                           context.memory);
    };
    out[kGpuBytes] = Tensor::list_of(rows);
    out[kGpuPictures] = table(1, sizeof(GpuPicture));
    out[kGpuOperations] = table(slots_.size(), sizeof(GpuOperation));
    out[kGpuErasures] = table(erasure_slots_, sizeof(GpuErasure));
    out[kGpuSize] =
        Tensor::dense(DType::kUint8, {rows, size.height, size.width, 0}, context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& /*staging*/,
           ColumnContext& context) const override {
    for (size_t row = 0; row < tile.size(); ++row) add_row(out, tile, row, context);
  }

 private:
  // Where one picture goes.
  struct Entry {
    Tensor& bytes;
    GpuPicture& picture;
    std::span<GpuOperation> operations;
    std::span<GpuErasure> erasures;
  };

  void add_row(std::span<const Tensor> out, const Tile& tile, size_t row,
               ColumnContext& context) const {
    spec_.input().read(tile, row, context.files);
    images_.expect_enough_frames(context.files.size());
    const size_t out_row = tile.out_row + row;
    Tensor& bytes = (*out[kGpuBytes].list)[out_row] = Tensor::list_of(pictures_);
    const std::span pictures = gpu_entries<GpuPicture>(out[kGpuPictures], out_row);
    const std::span operations = gpu_entries<GpuOperation>(out[kGpuOperations], out_row);
    const std::span erasures = gpu_entries<GpuErasure>(out[kGpuErasures], out_row);
    const bool for_gpu = unit_draw(tile.draws(row), kDecoderDraws) >= cpu_share_;
    // For each file that several copies may use, the picture that has it.
    std::vector<std::optional<size_t>> holders(images_.copies() > 1 ? context.files.size() : 0);
    const size_t frames = images_.frames().value_or(1);
    for (size_t copy = 0; copy < images_.copies(); ++copy) {
      images_.each_frame(
          tile, row, copy, frames, gpu_picture_size(out), context, [&](const DrawnFrame& frame) {
            const size_t n = copy * frames + frame.number;
            std::optional<size_t> unshared;
            const Entry entry{(*bytes.list)[n], pictures[n],
                              operations.subspan(n * slots_.size(), slots_.size()),
                              erasures.subspan(n * erasure_slots_, erasure_slots_)};
            std::ranges::fill(entry.operations, GpuOperation{});
            std::ranges::fill(entry.erasures, GpuErasure{});
            if (writer_.keeps_depth(frame.image.header()) ||
                !fill_erasures(frame.augmentation.erasures, entry.erasures)) {
              return add_finished(frame, entry, context.memory);
            }
            std::optional<size_t>& holder = holders.empty() ? unshared : holders[frame.file];
            if (!for_gpu || !add_for_gpu(frame, entry, n, holder, context.memory))
              add_pixels(frame, entry, context.memory);
          });
    }
  }

  // False if the GPU cannot decode or augment the frame. `number` is its picture's, within the row.
  bool add_for_gpu(const DrawnFrame& frame, const Entry& entry, size_t number,
                   std::optional<size_t>& holder, ColumnMemory& memory) const {
    const auto [shorter, longer] =
        std::minmax({frame.image.size().width, frame.image.size().height});
    if (spec_.channels() == 4 || shorter < kShortestSide || longer > kLongestSide ||
        frame.image.is_raw() || !fill_operations(frame.augmentation.operations, entry.operations)) {
      return false;
    }
    static constexpr std::array<uint8_t, 3> kUnusedPixel{};
    const std::vector<Bytes> parts = holder
                                         ? std::vector{Bytes(kUnusedPixel).first(spec_.channels())}
                                         : plain_jpeg_parts(frame.image.file());
    if (parts.empty()) return false;
    entry.bytes = joined_bytes(parts, memory);
    entry.picture =
        gpu_picture(holder ? GpuRoute::kCopy : GpuRoute::kJpeg,
                    placement_of(frame.framing, frame.image.size(), frame.image.orientation()),
                    frame.framing.filter);
    holder = holder.value_or(number);
    entry.picture.source = static_cast<float>(number - *holder);
    return true;
  }

  void add_pixels(const DrawnFrame& frame, const Entry& entry, ColumnMemory& memory) const {
    Bytes pixels = frame.image.render(frame.framing);
    if (!frame.augmentation.operations.empty()) {
      Canvas canvas(pixels, frame.framing.size, spec_.channels(), frame.image.arena());
      run_operations(frame.augmentation.operations, frame.framing.fill, canvas);
      pixels = canvas.interleaved();
    }
    entry.bytes = joined_bytes({&pixels, 1}, memory);
    entry.picture = framed_picture(GpuRoute::kPixels, frame.framing.size);
    std::ranges::fill(entry.operations, GpuOperation{});
  }

  void add_finished(const DrawnFrame& frame, const Entry& entry, ColumnMemory& memory) const {
    entry.bytes = Tensor::dense(DType::kUint8, {writer_.bytes_of(frame.framing.size)}, memory);
    writer_.write(frame.image, frame.framing, frame.augmentation, entry.bytes.data<uint8_t>(),
                  /*stream=*/false);
    entry.picture = framed_picture(GpuRoute::kFinished, frame.framing.size);
  }

  // Puts each operation into the next slot that has its step. False if one finds none.
  bool fill_operations(std::span<const Operation> operations, std::span<GpuOperation> slots) const {
    size_t slot = 0;
    for (const Operation& operation : operations) {
      const bool warps = operation.kind == OperationKind::kWarp;
      const std::string_view name = warps ? "warp" : colour_step_name(operation.kind);
      while (slot < slots_.size() && std::ranges::count(slots_[slot], name) == 0) ++slot;
      if (slot == slots_.size()) return false;
      slots[slot].choice =
          static_cast<float>(std::ranges::find(slots_[slot], name) - slots_[slot].begin() + 1);
      const auto [xx, xy, x0, yx, yy, y0] = operation.warp.inverse();
      const std::array values{warps ? xx : operation.amount, xy, x0, yx, yy, y0};
      std::ranges::transform(values, slots[slot++].values.begin(),
                             [](double value) { return static_cast<float>(value); });
    }
    return true;
  }

  ImageFrames images_;
  const ImageSpec& spec_ = images_.spec();
  size_t pictures_ = images_.copies() * images_.frames().value_or(1);  // In a row.
  ImageWriter writer_;
  double cpu_share_;
  std::vector<std::vector<std::string>> slots_;  // The names of the steps that each can run.
  size_t erasure_slots_;
};

const ColumnKind kGpuImageColumn("gpu_image", {construct_column<GpuImageColumn>,
                                               FASTREAD_IMAGE_FIELDS " cpu_share slots erasures"});

}  // namespace
}  // namespace fastread
