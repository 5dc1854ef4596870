#include "loader/mixup.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>

#include "columns/gpu_picture.h"
#include "image/pixels/pixels.h"
#include "kernels/kernels.h"
#include "order/draws.h"

namespace fastread {
namespace {

// Large enough that handing a piece to another thread costs next to nothing.
constexpr uint64_t kMixedBytesInPiece = 2 * kMiB;

// Users rely on the draws' values, so these numbers never change.
enum class MixDraw : uint8_t { kMixes, kPastes, kRadius, kAngle, kAcross, kDown };

class MixDraws {
 public:
  explicit MixDraws(uint64_t row_key) : key_(derive(row_key, kMixupDraws)) {}

  // From 0 to under 1.
  double uniform(MixDraw draw) const { return unit_draw(key_, static_cast<uint64_t>(draw)); }

  // Beta(alpha, alpha). Student's t with 2 * alpha degrees of freedom maps onto that distribution,
  // and Bailey's polar form gives t from two uniform draws with no rejection. A tiny alpha makes
  // the radius infinite, which atan() takes to a share of 0 or 1.
  double beta(double alpha) const {
    const double radius = std::sqrt(std::expm1(-std::log1p(-uniform(MixDraw::kRadius)) / alpha));
    const double slope = radius * std::cos(2 * std::numbers::pi * uniform(MixDraw::kAngle));
    return (1 + std::sin(std::atan(slope))) / 2;
  }

  // CutMix's box: about `share` of the picture around any pixel, clipped to the picture.
  Region box(Size picture, double share) const {
    const auto span = [&](size_t side, MixDraw draw) {
      const auto half = static_cast<size_t>(static_cast<double>(side) * std::sqrt(share)) / 2;
      const size_t middle = below(word(draw), side);
      return std::pair(middle - std::min(middle, half), std::min(middle + half, side));
    };
    const auto [left, right] = span(picture.width, MixDraw::kAcross);
    const auto [top, bottom] = span(picture.height, MixDraw::kDown);
    return {left, top, right, bottom};
  }

 private:
  uint64_t word(MixDraw draw) const { return derive(key_, static_cast<uint64_t>(draw)); }

  uint64_t key_;
};

// The rows of one tensor, and what they take from their partners. A view.
struct MixedRows {
  uint8_t* data;
  DType dtype;
  size_t row_bytes;
  float own_share = 1;
  bool pastes = false;
  // For pasting. A row is a stack of planes, each of `plane` pixels of `pixel_bytes`.
  Region box = {};
  Size plane = {};
  size_t pixel_bytes = 0;

  uint8_t* row(size_t number) const { return data + number * row_bytes; }

  void mix_pair(size_t a, size_t b) const {
    if (pastes) return swap_boxes(row(a), row(b));
    kernels().mix_pair(dtype, row(a), row(b), row_bytes / size_of(dtype), own_share);
  }

  // Each of three consecutive rows takes from the next, and the last from the first.
  void mix_triple(size_t first) const {
    if (pastes) {
      swap_boxes(row(first), row(first + 1));
      return swap_boxes(row(first + 1), row(first + 2));
    }
    alignas(kCacheLine) std::array<std::array<uint8_t, 4 * kKiB>, 3> partners;
    for (size_t at = 0; at < row_bytes; at += partners[0].size()) {
      const size_t bytes = std::min(partners[0].size(), row_bytes - at);
      for (size_t i = 0; i < 3; ++i)
        copy_bytes({row(first + (i + 1) % 3) + at, bytes}, partners[i].data());
      for (size_t i = 0; i < 3; ++i) {
        kernels().mix_pair(dtype, row(first + i) + at, partners[i].data(), bytes / size_of(dtype),
                           own_share);
      }
    }
  }

  void swap_boxes(uint8_t* a, uint8_t* b) const {
    const size_t line_bytes = plane.width * pixel_bytes;
    const size_t run = box.width() * pixel_bytes;
    for (size_t start = 0; start < row_bytes; start += plane.height * line_bytes) {
      size_t at = start + box.top * line_bytes + box.left * pixel_bytes;
      for (size_t line = 0; line < box.height(); ++line, at += line_bytes)
        std::swap_ranges(a + at, a + at + run, b + at);
    }
  }
};

// Has a GPU mix its pictures with the same partners as MixedRows would. `outputs` are its column's.
void note_gpu_mixing(std::span<Tensor> outputs, size_t rows, double own_share, Region box) {
  for (size_t row = 0; row < rows; ++row) {
    size_t partner = rows - 1 - row;
    if (const size_t first = rows / 2 - 1; rows % 2 == 1 && row >= first && row < first + 3)
      partner = first + (row - first + 1) % 3;
    for (GpuPicture& picture : gpu_entries<GpuPicture>(outputs[kGpuPictures], row)) {
      picture.partner = static_cast<float>(partner) - static_cast<float>(row);
      picture.own_share = static_cast<float>(own_share);
      picture.pasted_start = gpu_pair(box.top, box.left);
      picture.pasted_size = gpu_pair(box.height(), box.width());
    }
  }
}

class Mixup {
 public:
  explicit Mixup(const PlanNode& plan)
      : alpha_(plan.real("alpha")),
        cutmix_(plan.real("cutmix")),
        chance_(plan.real("p")),
        targets_(plan.count("targets")) {
    plan.expect_fields("alpha cutmix p targets images");
    const bool in_range = alpha_ >= 0 && cutmix_ >= 0 && alpha_ + cutmix_ > 0;  // NaN is not.
    if (!in_range) throw_bad_plan("alpha");
    std::set<size_t> outputs{targets_};
    for (const PlanNode& image : plan.nodes("images")) {
      image.expect_fields("output planar gpu");
      images_.push_back({image.count("output"), image.flag("planar"), image.flag("gpu")});
      if (!outputs.insert(images_.back().output).second) throw_bad_plan("output");
    }
    if (images_.empty()) throw_bad_plan("images");
  }

  StageWork operator()(std::span<Tensor> tensors, size_t rows, uint64_t row_key) const {
    const MixDraws draws(row_key);
    if (rows < 2 || !(draws.uniform(MixDraw::kMixes) < chance_)) return {};
    std::vector<MixedRows> mixed = plan_rows(tensors, rows, draws);
    uint64_t bytes = 0;
    for (const MixedRows& each : mixed) bytes += rows * each.row_bytes;

    // Row i is paired with row rows - 1 - i. The middle row of an odd batch would then be its own
    // partner, so it joins the innermost pair.
    const size_t pairs = rows / 2;
    const size_t pieces = std::clamp<size_t>(bytes / kMixedBytesInPiece, 1, pairs);
    const auto run = [=, mixed = std::move(mixed)](size_t piece) {
      for (size_t i = pairs * piece / pieces; i < pairs * (piece + 1) / pieces; ++i) {
        for (const MixedRows& each : mixed)
          2 * i + 3 == rows ? each.mix_triple(i) : each.mix_pair(i, rows - 1 - i);
      }
    };
    return {pieces, run, Phase::kMixup};
  }

 private:
  struct ImageOutput {
    size_t output;
    bool planar;
    bool gpu;
  };

  static MixedRows rows_of(std::span<Tensor> tensors, size_t output, size_t rows,
                           size_t least_rank) {
    if (output >= tensors.size()) throw_bad_plan("output");
    const Tensor& tensor = tensors[output];
    if (!tensor.buffer || tensor.shape.size() < least_rank ||
        std::cmp_less(tensor.shape[0], rows) || !can_mix(tensor.dtype) || tensor.elements() == 0)
      throw_bad_plan("output");
    const size_t row_elements = tensor.elements() / static_cast<size_t>(tensor.shape[0]);
    return {tensor.data<uint8_t>(), tensor.dtype, row_elements * size_of(tensor.dtype)};
  }

  static std::span<Tensor> gpu_outputs(std::span<Tensor> tensors, size_t first, size_t rows) {
    if (first >= tensors.size() || tensors.size() - first < kGpuOutputs) throw_bad_plan("output");
    const std::span outputs = tensors.subspan(first, kGpuOutputs);
    if (rows_of(outputs, kGpuPictures, rows, 4).dtype != DType::kFloat32 ||
        outputs[kGpuSize].shape.size() != 4)
      throw_bad_plan("output");
    return outputs;
  }

  static Size picture_size(std::span<Tensor> tensors, ImageOutput image, size_t rows) {
    if (image.gpu) return gpu_picture_size(gpu_outputs(tensors, image.output, rows));
    rows_of(tensors, image.output, rows, 4);
    const std::span dims = std::span(tensors[image.output].shape).last(image.planar ? 2 : 3);
    return {static_cast<size_t>(dims[1]), static_cast<size_t>(dims[0])};
  }

  // Returns what the CPU has to mix. A GPU's images are only told how.
  std::vector<MixedRows> plan_rows(std::span<Tensor> tensors, size_t rows,
                                   const MixDraws& draws) const {
    const bool pastes = alpha_ == 0 || (cutmix_ > 0 && draws.uniform(MixDraw::kPastes) < 0.5);
    double own_share = draws.beta(pastes ? cutmix_ : alpha_);
    const Size picture = picture_size(tensors, images_[0], rows);
    Region box = {};
    if (pastes) {
      box = draws.box(picture, 1 - own_share);
      own_share = 1 - static_cast<double>(box.width() * box.height()) /
                          static_cast<double>(picture.width * picture.height);
    }
    std::vector<MixedRows> mixed;
    for (const ImageOutput& output : images_) {
      if (pastes && picture_size(tensors, output, rows) != picture) throw_bad_plan("images");
      if (output.gpu) {
        note_gpu_mixing(gpu_outputs(tensors, output.output, rows), rows, pastes ? 1 : own_share,
                        box);
        continue;
      }
      MixedRows& image = mixed.emplace_back(rows_of(tensors, output.output, rows, 4));
      const auto channels = static_cast<size_t>(tensors[output.output].shape.back());
      image.pastes = pastes;
      image.box = box;
      image.plane = picture;
      image.pixel_bytes = (output.planar ? 1 : channels) * size_of(image.dtype);
    }
    mixed.push_back(rows_of(tensors, targets_, rows, 2));
    for (MixedRows& each : mixed) each.own_share = static_cast<float>(own_share);
    return mixed;
  }

  double alpha_;
  double cutmix_;
  double chance_;
  size_t targets_;
  std::vector<ImageOutput> images_;
};

}  // namespace

Stage mixup_stage(const PlanNode& plan) { return Mixup(plan); }

}  // namespace fastread
