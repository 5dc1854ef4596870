#include "loader/mixup.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>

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
      image.expect_fields("output planar");
      images_.push_back({image.count("output"), image.flag("planar")});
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

  std::vector<MixedRows> plan_rows(std::span<Tensor> tensors, size_t rows,
                                   const MixDraws& draws) const {
    const bool pastes = alpha_ == 0 || (cutmix_ > 0 && draws.uniform(MixDraw::kPastes) < 0.5);
    double own_share = draws.beta(pastes ? cutmix_ : alpha_);
    std::vector<MixedRows> mixed;
    for (const auto& [output, planar] : images_) {
      MixedRows& image = mixed.emplace_back(rows_of(tensors, output, rows, 4));
      const std::span picture = std::span(tensors[output].shape).last(3);
      const auto dim = [&](size_t axis) { return static_cast<size_t>(picture[axis]); };
      image.plane = planar ? Size{dim(2), dim(1)} : Size{dim(1), dim(0)};
      image.pastes = pastes;
      image.pixel_bytes = (planar ? 1 : dim(2)) * size_of(image.dtype);
      if (pastes && image.plane != mixed[0].plane) throw_bad_plan("images");
    }
    if (pastes) {
      const Size picture = mixed[0].plane;
      const Region box = draws.box(picture, 1 - own_share);
      for (MixedRows& image : mixed) image.box = box;
      own_share = 1 - static_cast<double>(box.width() * box.height()) /
                          static_cast<double>(picture.width * picture.height);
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
