#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "image/augment/eraser.h"
#include "image/augment/operations.h"

namespace fastread {
namespace {

using enum OperationKind;
using Levels = std::vector<uint8_t>;

constexpr uint8_t kFill = 77;

// Interleaved pixels.
struct Picture {
  Size size;
  size_t channels = 0;
  Levels levels;

  int at(ptrdiff_t x, ptrdiff_t y, size_t c) const {
    return levels.at(static_cast<size_t>(y * width() + x) * channels + c);
  }
  ptrdiff_t width() const { return static_cast<ptrdiff_t>(size.width); }
  ptrdiff_t height() const { return static_cast<ptrdiff_t>(size.height); }
  int luma(ptrdiff_t x, ptrdiff_t y) const {
    if (channels == 1) return at(x, y, 0);
    return (19595 * at(x, y, 0) + 38470 * at(x, y, 1) + 7471 * at(x, y, 2) + 32768) / 65536;
  }
  Levels plane(size_t c) const {
    Levels found;
    for (size_t i = c; i < levels.size(); i += channels) found.push_back(levels[i]);
    return found;
  }

  // A copy whose colours are level(x, y, c), clamped and rounded down.
  template <typename Level>
  Levels recolored(Level level) const {
    Levels out = levels;
    for (size_t i = 0; i < out.size(); ++i) {
      if (i % channels == 3) continue;
      const auto pixel = static_cast<ptrdiff_t>(i / channels);
      const double exact = level(pixel % width(), pixel / width(), i % channels);
      out[i] = static_cast<uint8_t>(std::clamp(exact, 0.0, 255.0));
    }
    return out;
  }
};

Picture random_picture(Size size, size_t channels, uint64_t lowest = 0, uint64_t highest = 255) {
  std::mt19937_64 random(size.width * 1000 + size.height);
  Picture picture{size, channels, Levels(size.width * size.height * channels)};
  for (uint8_t& level : picture.levels) {
    level = static_cast<uint8_t>(lowest + random() % (highest - lowest + 1));
  }
  return picture;
}

std::vector<Picture> odd_pictures(std::initializer_list<size_t> channel_counts = {1, 3, 4}) {
  std::vector<Picture> pictures;
  for (const Size size : {Size{1, 1}, {1, 9}, {70, 1}, {2, 2}, {3, 3}, {33, 18}, {259, 3}}) {
    for (const size_t channels : channel_counts) {
      pictures.push_back(random_picture(size, channels, size.width % 2 == 0 ? 30 : 0, 255));
    }
  }
  return pictures;
}

// Also checks that every instruction set gives the same bits, and leaves its input alone.
Levels augmented(const Picture& picture, const std::vector<Operation>& operations) {
  Levels first;
  for (const Kernels* set : supported_kernels()) {
    Arena arena;
    Levels input = picture.levels;
    Canvas canvas(input, picture.size, picture.channels, arena, *set);
    run_operations(operations, kFill, canvas);
    const Bytes out = canvas.interleaved();
    if (first.empty()) first.assign(out.begin(), out.end());
    EXPECT_TRUE(std::ranges::equal(out, first)) << set->name;
    EXPECT_EQ(input, picture.levels);
  }
  return first;
}

int largest_difference(const Levels& a, const Levels& b) {
  int largest = 0;
  for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b.at(i)));
  return largest;
}

float blend(int from, int to, double factor) {
  return static_cast<float>(from) + static_cast<float>(factor) * static_cast<float>(to - from);
}

TEST(Augment, NoOperationsGiveThePixelsBack) {
  for (const Picture& in : odd_pictures()) EXPECT_EQ(augmented(in, {}), in.levels);
}

TEST(Augment, FactorsExtrapolateFromBlackTheMeanTheLumaOrTheSmoothedImage) {
  for (const Picture& in : odd_pictures()) {
    double total = 0;
    for (ptrdiff_t i = 0; i < in.width() * in.height(); ++i) total += in.luma(i, 0);
    const auto mean = static_cast<int>(total / static_cast<double>(in.width() * in.height()) + 0.5);
    const auto smoothed = [&](ptrdiff_t x, ptrdiff_t y, size_t c) {
      if (x == 0 || y == 0 || x == in.width() - 1 || y == in.height() - 1) return in.at(x, y, c);
      int sum = 4 * in.at(x, y, c);
      for (int i = 0; i < 9; ++i) sum += in.at(x + i % 3 - 1, y + i / 3 - 1, c);
      return static_cast<int>(std::lround(sum / 13.0));
    };
    for (const double factor : {0.0, 0.37, 1.0, 1.9, 1e30}) {
      const auto expect = [&](OperationKind kind, auto from) {
        EXPECT_EQ(augmented(in, {{kind, factor}}), in.recolored([&](auto x, auto y, auto c) {
          return blend(from(x, y, c), in.at(x, y, c), factor);
        })) << static_cast<int>(kind)
            << " by " << factor;
      };
      expect(kBrightness, [](auto...) { return 0; });
      expect(kContrast, [&](auto...) { return mean; });
      expect(kSaturation, [&](auto x, auto y, auto) { return in.luma(x, y); });
      expect(kSharpness, smoothed);
    }
    EXPECT_EQ(augmented(in, {{kGray}}),
              in.recolored([&](auto x, auto y, auto) { return in.luma(x, y); }));
  }
}

TEST(Augment, FixedTablesMapEachLevel) {
  for (const Picture& in : odd_pictures()) {
    const auto expect = [&](Operation operation, auto map) {
      EXPECT_EQ(augmented(in, {operation}),
                in.recolored([&](auto x, auto y, auto c) { return map(in.at(x, y, c)); }));
    };
    expect({kInvert}, [](int level) { return 255 - level; });
    expect({kPosterize, 0}, [](int) { return 0; });
    expect({kPosterize, 3}, [](int level) { return level / 32 * 32; });
    expect({kPosterize, 8}, [](int level) { return level; });
    expect({kSolarize, 99.5}, [](int level) { return level >= 100 ? 255 - level : level; });
    expect({kSolarize, 256}, [](int level) { return level; });
    expect({kSolarizeAdd, 140}, [](int level) { return level < 128 ? level + 140 : level; });
  }
}

TEST(Augment, AutoContrastStretchesEachChannelToTheFullRange) {
  for (const Picture& in : odd_pictures()) {
    std::vector<std::ranges::minmax_result<uint8_t>> ranges;
    for (size_t c = 0; c < in.channels; ++c) ranges.push_back(std::ranges::minmax(in.plane(c)));
    const Levels expected = in.recolored([&](auto x, auto y, auto c) -> double {
      const auto [low, high] = ranges[c];
      if (low == high) return low;
      const double scale = 255.0 / (high - low);
      return in.at(x, y, c) * scale - low * scale;
    });
    EXPECT_EQ(augmented(in, {{kAutoContrast}}), expected);
  }
}

TEST(Augment, EqualizeGivesEachLevelItsRank) {
  for (const Picture& in : odd_pictures()) {
    std::vector<Levels> sorted;
    for (size_t c = 0; c < in.channels; ++c) std::ranges::sort(sorted.emplace_back(in.plane(c)));
    const Levels expected = in.recolored([&](auto x, auto y, auto c) {
      const auto darker = [&](int level) {
        return static_cast<int>(std::ranges::lower_bound(sorted[c], level) - sorted[c].begin());
      };
      const int step = darker(sorted[c].back()) / 255;
      return step == 0 ? in.at(x, y, c) : (darker(in.at(x, y, c)) + step / 2) / step;
    });
    EXPECT_EQ(augmented(in, {{kEqualize}}), expected);
  }
}

// Whole-number HSV. Gives nothing where the hue is exactly a level, since rounding decides those.
std::optional<std::array<int, 3>> with_shifted_hue(int r, int g, int b, int shift) {
  const int high = std::max({r, g, b});
  const int chroma = high - std::min({r, g, b});
  if (chroma == 0) return {{r, g, b}};
  const int arc = r == high   ? 6 * chroma + g - b
                  : g == high ? 2 * chroma + b - r
                              : 4 * chroma + r - g;
  const int turn = 255 * (arc % (6 * chroma));
  if (turn % (6 * chroma) == 0) return std::nullopt;
  const double sixths = (turn / (6 * chroma) + shift + 256) % 256 * 6 / 255.0;
  const auto level = [&](int offset) {
    const double k = std::fmod(offset + sixths, 6);
    const double drop = (255 * chroma / high) / 255.0 * std::clamp(std::min(k, 4 - k), 0.0, 1.0);
    return static_cast<int>(std::lround(high * (1 - drop)));
  };
  return {{level(5), level(3), level(1)}};
}

TEST(Augment, HueTurnsInEightBitHsv) {
  std::vector<Picture> pictures = odd_pictures({3, 4});
  pictures.push_back(random_picture({100, 100}, 3));
  pictures.push_back(random_picture({30, 30}, 3, 0, 3));
  for (const Picture& in : pictures) {
    for (const auto& [amount, shift] : {std::pair{-0.5, -127}, {0.0, 0}, {0.1, 25}}) {
      const Picture out{in.size, in.channels, augmented(in, {{kHue, amount}})};
      EXPECT_EQ(out.levels, in.recolored([&, by = shift](auto x, auto y, auto c) {
        const auto color = with_shifted_hue(in.at(x, y, 0), in.at(x, y, 1), in.at(x, y, 2), by);
        return color ? (*color)[c] : out.at(x, y, c);
      }));
    }
  }
  const Picture gray = random_picture({5, 5}, 1);
  EXPECT_EQ(augmented(gray, {{kHue, 0.3}}), gray.levels);
}

ptrdiff_t mirrored(ptrdiff_t i, ptrdiff_t length) {
  if (length == 1) return 0;
  while (i < 0 || i >= length) i = i < 0 ? -i : 2 * (length - 1) - i;
  return i;
}

TEST(Augment, BlurIsWithinALevelOfAGaussianOnTheMirroredImage) {
  for (const Picture& in : odd_pictures({1, 4})) {
    for (const double sigma : {0.1, 0.6, in.levels.size() < 600 ? 3.5 : 1.3}) {
      const auto radius = static_cast<int>(std::ceil(3 * sigma));
      const Levels expected = in.recolored([&](auto x, auto y, auto c) {
        double sum = 0;
        double total = 0;
        for (int dy = -radius; dy <= radius; ++dy) {
          for (int dx = -radius; dx <= radius; ++dx) {
            const double weight = std::exp(-(dx * dx + dy * dy) / (2 * sigma * sigma));
            sum += weight * in.at(mirrored(x + dx, in.width()), mirrored(y + dy, in.height()), c);
            total += weight;
          }
        }
        return sum / total + 0.5;
      });
      EXPECT_LE(largest_difference(augmented(in, {{kBlur, sigma}}), expected), 1) << sigma;
    }
  }
}

TEST(Augment, BlurLeavesAFlatImageFlatAtAnySigma) {
  const Picture flat = random_picture({300, 40}, 1, 255, 255);
  for (const double sigma : {0.0, 1e-300, 0.8, 30.0, 1000.0}) {
    EXPECT_EQ(augmented(flat, {{kBlur, sigma}}), flat.levels) << sigma;
  }
}

Levels warped(const Picture& in, const Affine& map) {
  return in.recolored([&](auto x, auto y, auto c) -> double {
    const Point from = map.inverse()({static_cast<double>(x) + 0.5, static_cast<double>(y) + 0.5});
    const auto width = static_cast<double>(in.width());
    const auto height = static_cast<double>(in.height());
    if (from.x < 0 || from.x >= width || from.y < 0 || from.y >= height) return kFill;
    double sum = 1e-9;
    for (const double column : {std::floor(from.x - 0.5), std::floor(from.x + 0.5)}) {
      for (const double row : {std::floor(from.y - 0.5), std::floor(from.y + 0.5)}) {
        sum += (1 - std::abs(from.x - 0.5 - column)) * (1 - std::abs(from.y - 0.5 - row)) *
               in.at(std::lround(std::clamp(column, 0.0, width - 1)),
                     std::lround(std::clamp(row, 0.0, height - 1)), c);
      }
    }
    return sum;
  });
}

Operation warp_by(const Affine& map) { return {.kind = kWarp, .warp = map}; }

TEST(Augment, WarpsAreBilinearAndFillWhatComesFromOutside) {
  for (const Picture& in : odd_pictures({1, 3})) {
    for (const Affine& map : {Affine{0.96, 0.28, -1.3, -0.28, 0.96, 0.71},
                              {1, 0.31, -0.4, 0, 1, 0},
                              {1, 0, 0.26, 0, 1, -0.33},
                              {-1, 0, 2.1, 0, -1, 2.2},
                              {1, 1e12, 0, 0, 1, 0}}) {
      EXPECT_LE(largest_difference(augmented(in, {warp_by(map)}), warped(in, map)), 1);
    }
  }
}

TEST(Augment, AShiftByWholePixelsIsACopy) {
  for (const Picture& in : odd_pictures({1, 3})) {
    for (const Point by : {Point{0, 0}, {1, 0}, {0, -1}, {-2, 2}, {70, 0}, {3, -1e9}}) {
      const Affine map{.x0 = by.x, .y0 = by.y};
      EXPECT_EQ(augmented(in, {warp_by(map)}), warped(in, map));
    }
  }
}

TEST(Augment, AWarpMovesAlphaAndHiddenColoursDoNotBleed) {
  const Picture in{{3, 1}, 4, {200, 100, 0, 255, 9, 9, 255, 0, 9, 9, 255, 0}};
  EXPECT_EQ(augmented(in, {warp_by({.x0 = 0.5})}),
            (Levels{200, 100, 0, 255, 200, 100, 0, 127, 0, 0, 0, 0}));
}

TEST(Augment, AMapThatCannotBeUndoneGivesOnlyFill) {
  const Picture in = random_picture({9, 4}, 3);
  for (const Affine& map : {Affine{1, 1, 0, 1, 1, 0}, {.xy = std::nan("")}, {.x0 = INFINITY}}) {
    EXPECT_EQ(augmented(in, {warp_by(map)}), Levels(in.levels.size(), kFill));
  }
}

TEST(Augment, AChainGivesWhatItsOperationsGiveOneAtATime) {
  const std::vector<Operation> all{
      {kBrightness, 1.2}, {kContrast, 0.8}, {kSaturation, 1.3}, {kSharpness, 1.7},
      {kHue, -0.08},      {kPosterize, 5},  {kSolarize, 170},   {kSolarizeAdd, 40},
      {kAutoContrast},    {kEqualize},      {kInvert},          {kGray},
      {kBlur, 0.7},       {kNoise, 5, 1},   warp_by({.x0 = 1}), warp_by({.xy = 0.1})};
  std::mt19937_64 random(1);
  for (const Picture& in : odd_pictures()) {
    for (int round = 0; round < 8; ++round) {
      std::vector<Operation> chain;
      Picture expected = in;
      while (chain.size() < 6) {
        expected.levels = augmented(expected, {chain.emplace_back(all[random() % all.size()])});
      }
      EXPECT_EQ(augmented(in, chain), expected.levels);
    }
  }
}

// By the Kolmogorov-Smirnov test at about one chance in 10,000, and with no link between
// neighbours.
void expect_standard_normal(std::vector<float> draws) {
  const auto count = static_cast<double>(draws.size());
  for (const ptrdiff_t lag : {1, 2, 3, 256, 1024}) {
    const double products =
        std::inner_product(draws.begin() + lag, draws.end(), draws.begin(), 0.0);
    EXPECT_LT(std::abs(products), 4.5 * std::sqrt(count)) << lag;
  }
  std::ranges::sort(draws);
  double largest = 0;
  for (size_t i = 0; i < draws.size(); ++i) {
    const double share = std::erfc(-draws[i] / std::numbers::sqrt2) / 2;
    largest = std::max(largest, std::abs(share - static_cast<double>(i) / count));
  }
  EXPECT_LT(largest, 2.2 / std::sqrt(count));
}

TEST(Augment, EverySetDrawsTheSameStandardNormalsWhateverTheirNumber) {
  std::vector<float> many(200'001);
  augment_kernels(kernels()).draw_normals(7, many);
  expect_standard_normal(many);
  EXPECT_GT(std::ranges::max(many), 4);
  for (const Kernels* set : supported_kernels()) {
    for (const size_t count : {1U, 2U, 33U, 257U, 5000U}) {
      std::vector<float> few(count);
      augment_kernels(*set).draw_normals(7, few);
      EXPECT_TRUE(std::equal(few.begin(), few.end(), many.begin())) << set->name;
    }
  }
}

TEST(Augment, NoiseHasItsSigmaFollowsItsKeyAndSparesAlpha) {
  const Picture in = random_picture({101, 99}, 4, 128, 128);
  const Picture out{in.size, 4, augmented(in, {{kNoise, 10, 1}})};
  for (size_t c = 0; c < 3; ++c) {
    double sum = 0;
    double squares = 0;
    for (const int level : out.plane(c)) {
      sum += level - 128;
      squares += (level - 128) * (level - 128);
    }
    EXPECT_NEAR(sum / (101 * 99), 0, 0.35);
    EXPECT_NEAR(std::sqrt(squares / (101 * 99)), 10, 0.3);
  }
  EXPECT_NE(out.plane(0), out.plane(1));
  EXPECT_EQ(out.plane(3), in.plane(3));
  EXPECT_NE(augmented(in, {{kNoise, 10, 2}}), out.levels);
  EXPECT_EQ(augmented(in, {{kNoise, 0, 1}}), in.levels);
  const Levels clamped = augmented(random_picture({9, 9}, 1), {{kNoise, 1e30, 1}});
  EXPECT_EQ(std::ranges::count(clamped, 0) + std::ranges::count(clamped, 255), 81);
}

// Erases an image of ones, and gives the result with its channels interleaved.
template <typename Sample>
std::vector<Sample> erased(DType dtype, Size size, size_t channels, bool planar,
                           const Erasure& erasure) {
  const size_t area = size.width * size.height;
  std::vector<Sample> image(area * channels, 1);
  Eraser(dtype, channels, planar).erase(erasure, size, reinterpret_cast<uint8_t*>(image.data()));
  std::vector<Sample> out = image;
  for (size_t i = 0; planar && i < out.size(); ++i)
    out[i] = image[i % channels * area + i / channels];
  return out;
}

bool covers(Region region, size_t x, size_t y) {
  return x >= region.left && x < region.right && y >= region.top && y < region.bottom;
}

TEST(Eraser, AValueFillsItsRegionInEveryDtypeAndLayout) {
  const auto check = [&]<typename Sample>(DType dtype, std::array<Sample, 4> stored) {
    for (const size_t channels : {1U, 3U, 4U}) {
      for (const Region region : {Region{0, 0, 7, 5}, {6, 4, 7, 5}, {1, 2, 6, 4}, {3, 1, 3, 4}}) {
        std::vector<Sample> expected(35 * channels, 1);
        for (size_t i = 0; i < expected.size(); ++i) {
          if (covers(region, i / channels % 7, i / channels / 7))
            expected[i] = stored[i % channels];
        }
        for (const bool planar : {false, true}) {
          EXPECT_EQ(erased<Sample>(dtype, {7, 5}, channels, planar, {region, {{0, 2, 8, 255}}}),
                    expected);
        }
      }
    }
  };
  check(DType::kUint8, std::array<uint8_t, 4>{0, 2, 8, 255});
  check(DType::kUint16, std::array<uint16_t, 4>{0, 2, 8, 255});
  check(DType::kFloat16, std::array<uint16_t, 4>{0, 0x4000, 0x4800, 0x5bf8});
  check(DType::kFloat32, std::array<float, 4>{0, 2, 8, 255});
}

TEST(Eraser, NoiseIsStandardNormalAndTheSameInEitherLayout) {
  const Erasure erasure{{3, 1, 600, 20}, std::nullopt, 5};
  const auto out = erased<float>(DType::kFloat32, {601, 22}, 3, false, erasure);
  EXPECT_EQ(erased<float>(DType::kFloat32, {601, 22}, 3, true, erasure), out);
  std::vector<float> draws;
  for (size_t i = 0; i < out.size(); ++i) {
    if (covers(erasure.region, i / 3 % 601, i / 3 / 601)) {
      draws.push_back(out[i]);
    } else {
      ASSERT_EQ(out[i], 1);
    }
  }
  expect_standard_normal(draws);
}

}  // namespace
}  // namespace fastread
