#include "image/augment/operations.h"

#include "base/hash.h"
#include "image/augment/filters.h"
#include "image/augment/level_maps.h"
#include "image/augment/warp.h"

namespace fastread {
namespace {

float factor_of(const Operation& operation) {
  return static_cast<float>(std::min<double>(operation.amount, kLargestFactor));
}

void add_noise(Canvas& canvas, double sigma, uint64_t key) {
  constexpr size_t kRun = 1024;
  const std::span<float> noise = canvas.scratch<float>(kRun);
  const MutableBytes levels = canvas.planes().first(canvas.colors() * canvas.area());
  for (size_t first = 0; first < levels.size(); first += kRun) {
    const size_t count = std::min(kRun, levels.size() - first);
    canvas.loops().draw_normals(derive(key, first), noise.first(count));
    canvas.loops().add_noise(noise.data(), static_cast<float>(sigma), levels.subspan(first, count));
  }
}

void run_operation(const Operation& operation, uint8_t fill, Canvas& canvas, LevelMaps& maps) {
  const double amount = operation.amount;
  const bool has_color = canvas.colors() == 3;
  const auto flushed = [&]() -> Canvas& {
    maps.flush();
    return canvas;
  };
  switch (operation.kind) {
    case OperationKind::kBrightness:
      return maps.brighten(factor_of(operation));
    case OperationKind::kContrast:
      return maps.change_contrast(factor_of(operation));
    case OperationKind::kPosterize:
      return maps.posterize(static_cast<int>(amount));
    case OperationKind::kSolarize:
      return maps.solarize(amount);
    case OperationKind::kSolarizeAdd:
      return maps.add_to_dark_levels(static_cast<int>(amount));
    case OperationKind::kAutoContrast:
      return maps.stretch_contrast();
    case OperationKind::kEqualize:
      return maps.equalize();
    case OperationKind::kInvert:
      return maps.solarize(0);
    case OperationKind::kSaturation:
      if (has_color) canvas.loops().saturate(flushed().rgb(), factor_of(operation));
      return;
    case OperationKind::kHue:
      if (has_color) {
        canvas.loops().shift_hue(flushed().rgb(),
                                 static_cast<uint8_t>(static_cast<int>(amount * 255)));
      }
      return;
    case OperationKind::kGray:
      if (has_color) canvas.loops().to_luma(flushed().rgb());
      return;
    case OperationKind::kSharpness:
      return sharpen(flushed(), factor_of(operation));
    case OperationKind::kBlur:
      return blur(flushed(), amount);
    case OperationKind::kNoise:
      return add_noise(flushed(), amount, operation.noise_key);
    case OperationKind::kWarp:
      return warp(flushed(), operation.warp, fill);
  }
}

}  // namespace

void run_operations(std::span<const Operation> operations, uint8_t fill, Canvas& canvas) {
  LevelMaps maps(canvas);
  for (const Operation& operation : operations) run_operation(operation, fill, canvas, maps);
  maps.flush();
}

}  // namespace fastread
