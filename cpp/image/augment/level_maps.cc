#include "image/augment/level_maps.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace fastread {
namespace {

using Histogram = std::array<uint64_t, 256>;

// How often each level would occur after `table`.
Histogram mapped_histogram(Bytes levels, const LevelTable& table) {
  // Neighbours often have the same level. With a count of its own, none waits for the one before.
  constexpr size_t kWays = 4;
  std::array<Histogram, kWays> counts{};
  for (; levels.size() >= kWays; levels = levels.subspan(kWays)) {
    for (size_t way = 0; way < kWays; ++way) ++counts[way][levels[way]];
  }
  for (const uint8_t level : levels) ++counts[0][level];
  Histogram histogram{};
  for (size_t level = 0; level < table.size(); ++level) {
    for (const Histogram& way : counts) histogram[table[level]] += way[level];
  }
  return histogram;
}

}  // namespace

LevelTable& LevelMaps::table(size_t color) {
  if (!std::exchange(pending_[color], true)) {
    std::iota(tables_[color].begin(), tables_[color].end(), uint8_t{0});
  }
  return tables_[color];
}

template <typename Map>
void LevelMaps::compose(size_t color, Map map) {
  for (uint8_t& level : table(color)) level = static_cast<uint8_t>(map(level));
}

template <typename Map>
void LevelMaps::compose_all(Map map) {
  for (size_t color = 0; color < canvas_->colors(); ++color) compose(color, map);
}

void LevelMaps::flush() {
  for (size_t color = 0; color < canvas_->colors(); ++color) {
    if (std::exchange(pending_[color], false)) {
      canvas_->loops().look_up(tables_[color], canvas_->plane(color));
    }
  }
}

void LevelMaps::brighten(float factor) {
  compose_all([factor](uint8_t level) { return extrapolate(0, level, factor); });
}

void LevelMaps::change_contrast(float factor) {
  flush();
  // The luma of a gray pixel is its level.
  uint8_t* const gray = canvas_->plane(0).data();
  const size_t area = canvas_->area();
  const uint64_t sum = canvas_->loops().sum_luma(
      canvas_->colors() == 1 ? RgbPlanes{gray, gray, gray, area} : canvas_->rgb());
  const auto mean = static_cast<int32_t>((2 * sum + area) / (2 * area));
  compose_all([=](uint8_t level) { return extrapolate(mean, level, factor); });
}

void LevelMaps::posterize(int bits) {
  compose_all([bits](uint8_t level) { return level & 0xff00 >> bits; });
}

void LevelMaps::solarize(double threshold) {
  const auto first = static_cast<int>(std::ceil(std::clamp(threshold, 0.0, 256.0)));
  compose_all([first](int level) { return level < first ? level : 255 - level; });
}

void LevelMaps::add_to_dark_levels(int amount) {
  compose_all(
      [amount](uint8_t level) { return std::clamp(level + (level < 128 ? amount : 0), 0, 255); });
}

void LevelMaps::stretch_contrast() {
  flush();  // With the vector search for the range, this takes less time than a histogram.
  for (size_t color = 0; color < canvas_->colors(); ++color) {
    const auto [lowest, highest] = canvas_->loops().level_range(canvas_->plane(color));
    if (lowest == highest || highest - lowest == 255) continue;
    const double scale = 255.0 / (highest - lowest);
    const double offset = -lowest * scale;
    compose(color, [=](uint8_t level) {
      return std::clamp(static_cast<int>(level * scale + offset), 0, 255);
    });
  }
}

void LevelMaps::equalize() {
  for (size_t color = 0; color < canvas_->colors(); ++color) {
    const Histogram histogram = mapped_histogram(canvas_->plane(color), table(color));
    size_t highest = histogram.size() - 1;
    while (histogram[highest] == 0) --highest;
    const uint64_t pixels_per_level = (canvas_->area() - histogram[highest]) / 255;
    if (pixels_per_level == 0) continue;
    Histogram darker{};
    std::exclusive_scan(histogram.begin(), histogram.end(), darker.begin(), pixels_per_level / 2);
    compose(color, [&](uint8_t level) {
      return std::min<uint64_t>(darker[level] / pixels_per_level, 255);
    });
  }
}

}  // namespace fastread
