#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "allocation.h"
#include "png_pair.h"

namespace fastread {
namespace {

struct PngKind {
  size_t color_type;
  size_t bits;
};
constexpr std::array<PngKind, 15> kPngKinds{{{0, 1},
                                             {0, 2},
                                             {0, 4},
                                             {0, 8},
                                             {0, 16},
                                             {2, 8},
                                             {2, 16},
                                             {3, 1},
                                             {3, 2},
                                             {3, 4},
                                             {3, 8},
                                             {4, 8},
                                             {4, 16},
                                             {6, 8},
                                             {6, 16}}};
constexpr PngKind kRgb{2, 8};
constexpr size_t kAnyFilter = 5;

// A PNG file in parts, which a test may change before it joins them.
struct PngParts {
  // Any bytes are valid as filtered samples, so they are drawn at random.
  PngParts(PngKind kind, Size size, size_t filter = kAnyFilter, uint64_t seed = 0)
      : stride(png_stride(size.width, kind.color_type, kind.bits)) {
    std::mt19937_64 random(seed);
    const auto noise = [&](size_t count, uint64_t mask = UINT64_MAX) {
      std::string bytes;
      while (bytes.size() < count) {
        const uint64_t word = random() & mask;
        bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
      }
      return bytes.substr(0, count);
    };
    header = big_endian(size.width) + big_endian(size.height) + static_cast<char>(kind.bits) +
             static_cast<char>(kind.color_type) + std::string(3, '\0');
    if (kind.color_type == 3) {
      const size_t colors = 1 + random() % (size_t{1} << kind.bits);  // Some indices lie beyond.
      before_rows = png_chunk("PLTE", noise(3 * colors));
      if (seed % 2 == 1) before_rows += png_chunk("tRNS", noise(1 + random() % colors));
    }
    // Small differences make Paeth's ties common.
    rows = noise(stride * size.height, seed % 3 == 0 ? 0x0301'0301'0301'0301 : UINT64_MAX);
    for (size_t y = 0; y < size.height; ++y)
      rows[y * stride] = static_cast<char>(filter == kAnyFilter ? random() % 5 : filter);
  }

  std::string with_stream(std::string_view stream, size_t chunk_bytes = 8192) const {
    std::string file = concat(kPngSignature, png_chunk("IHDR", header), before_rows);
    for (size_t at = 0; at < stream.size(); at += chunk_bytes)
      file += png_chunk("IDAT", stream.substr(at, chunk_bytes));
    return file + png_chunk("IEND", "");
  }
  std::string file() const { return with_stream(deflated(rows)); }

  size_t stride;
  std::string header;
  std::string before_rows;
  std::string rows;
};

class Png : public testing::Test {
 protected:
  std::string by_library(const std::string& file, DecodeRequest request = {}, uint64_t key = 0) {
    return png_decoded_by(*library_, as_bytes(file), request, key);
  }

  // Whether the fast path, with no help from libpng, gives libpng's pixels with every set of
  // kernels.
  bool is_fast(const std::string& file, DecodeRequest request = {}, uint64_t key = 0) {
    const std::string expected = by_library(file, request, key);
    return !expected.starts_with("is ") && std::ranges::all_of(fast_, [&](const auto& decoder) {
      return png_decoded_by(*decoder, as_bytes(file), request, key) == expected;
    });
  }

  std::string by_both(const std::string& file, DecodeRequest request = {}, uint64_t key = 0) {
    return png_decoded_by(*both_, as_bytes(file), request, key);
  }

  void SetUp() override {
    for (const Kernels* set : supported_kernels())
      fast_.push_back(png_decoder_with(PngRows::kFast, *set));
  }

  std::unique_ptr<ImageDecoder> library_ = png_decoder_with(PngRows::kLibrary, kernels());
  std::unique_ptr<ImageDecoder> both_ = png_decoder();
  std::vector<std::unique_ptr<ImageDecoder>> fast_;
};

TEST_F(Png, EveryKindFilterAndSizeTakesTheFastPathToLibpngsPixels) {
  uint64_t seed = 0;
  for (const PngKind kind : kPngKinds) {
    for (size_t filter = 0; filter <= kAnyFilter; ++filter) {
      for (const Size size : {Size{1, 1},
                              {1, 35},
                              {2, 16},
                              {7, 17},
                              {15, 15},
                              {16, 32},
                              {17, 33},
                              {49, 2},
                              {67, 50}}) {
        const std::string file = PngParts(kind, size, filter, ++seed).file();
        for (const DecodeRequest& request : kPngRequests) {
          ASSERT_TRUE(is_fast(file, request)) << seed;
          ASSERT_TRUE(is_fast(file, request, seed)) << seed;
        }
      }
    }
  }
}

TEST_F(Png, ImagesThatAreInflatedInSeveralPiecesTakeTheFastPath) {
  uint64_t seed = 0;
  for (const Size size : {Size{301, 700}, {9001, 35}, {3, 60'001}}) {
    const std::string file = PngParts(kRgb, size, kAnyFilter, ++seed).file();
    EXPECT_TRUE(is_fast(file)) << seed;
    EXPECT_TRUE(is_fast(file, {}, seed)) << seed;
  }
}

TEST_F(Png, ChunksMayDivideTheStreamAnywhereAfterItsHeader) {
  const PngParts parts(kRgb, {9, 20});
  for (const int level : {0, 1, 9}) {
    const std::string stream = deflated(parts.rows, level);
    for (size_t bytes = 2; bytes <= stream.size(); ++bytes)
      ASSERT_TRUE(is_fast(parts.with_stream(stream, bytes))) << level << ' ' << bytes;
  }
}

TEST_F(Png, UnusualImagesGoToLibpng) {
  const PngParts usual(kRgb, {1, 1});
  PngParts interlaced = usual;
  interlaced.header.back() = 1;
  PngParts keyed = usual;
  keyed.before_rows = png_chunk("tRNS", std::string(6, '\0'));
  const DecodeRequest rgba{1, {}, 4};
  for (const std::string& file :
       {interlaced.file(), keyed.file(), PngParts(kRgb, {100'000, 1}).file(),
        usual.with_stream(deflated(usual.rows), 1),
        usual.with_stream(deflated(usual.rows) + "more"),
        usual.with_stream(deflated(usual.rows + std::string(kMiB, '\0')))}) {
    EXPECT_FALSE(is_fast(file, rgba));
    EXPECT_FALSE(by_library(file, rgba).starts_with("is "));
    EXPECT_TRUE(by_both(file, rgba) == by_library(file, rgba));
  }
  EXPECT_TRUE(is_fast(keyed.file()));
}

TEST_F(Png, DamageBelowTheRegionIsStillAnError) {
  PngParts parts(kRgb, {40, 3000});
  const std::string stream = deflated(parts.rows, 0);
  std::string wrong_adler = stream;
  wrong_adler.end()[-9] ^= 1;
  std::string wrong_crc = parts.with_stream(stream);
  wrong_crc.end()[-13] ^= 1;
  std::string small_window = deflated(parts.rows, 9);
  small_window.replace(0, 2, "\x08\x1d");
  parts.rows[2999 * parts.stride] = 5;
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {parts.with_stream(wrong_adler), "incorrect data check"},
      {wrong_crc, "CRC error"},
      {parts.with_stream(small_window), "too far back"},
      {parts.file(), "bad adaptive filter"},
      {parts.with_stream(deflated(parts.rows.substr(0, 2999 * parts.stride))), "Not enough"},
      {parts.with_stream(stream).substr(0, stream.size()), "cut short"}};
  for (const auto& [file, words] : cases) {
    Arena arena;
    both_->open(as_bytes(file), arena);
    try {
      both_->decode({1, {0, 0, 4, 4}}, arena);
      ADD_FAILURE() << words;
    } catch (const Fault& fault) {
      EXPECT_NE(std::string_view(fault.what()).find(words), std::string_view::npos) << fault.what();
    }
  }
}

TEST_F(Png, AWrongByteOrAnEndAnywhereGivesWhatLibpngGives) {
  const PngParts parts(kRgb, {20, 20});
  const std::string stream = deflated(parts.rows, 9);
  const std::string intact = parts.with_stream(stream, 100);
  for (size_t at = 0; at < intact.size(); ++at) {
    const auto flipped = [&](std::string bytes) {
      bytes[at % bytes.size()] ^= static_cast<char>(1 << at % 7);
      return bytes;
    };
    for (const std::string& file :
         {flipped(intact), intact.substr(0, at), parts.with_stream(flipped(stream), 100),
          parts.with_stream(stream.substr(0, at), 100)}) {
      const std::string expected = by_library(file, {}, at);
      const std::string found = by_both(file, {}, at);
      ASSERT_TRUE(found == expected ||
                  (is_about_codes(expected) && found == by_library(intact, {}, at)))
          << at;
    }
    ASSERT_TRUE(by_both(intact) == by_library(intact)) << at;
  }
}

TEST_F(Png, AnImageWhoseAlphaIsDroppedIsGivenWhole) {
  const std::string file = PngParts({6, 8}, {30, 40}).file();
  Arena arena;
  both_->open(as_bytes(file), arena);
  const Region region = both_->decode({1, {5, 5, 6, 6}, 3}, arena).region;
  EXPECT_EQ((Size{region.width(), region.height()}), (Size{30, 40}));
}

TEST_F(Png, ASteadyStateAllocatesNothing) {
  const std::string file = PngParts(kRgb, {300, 300}).file();
  Arena arena;
  for (int round = 0; round < 3; ++round) {
    allocations_before_failure = round == 2 ? 0 : -1;
    arena.reset();
    fast_[0]->open(as_bytes(file), arena);
    fast_[0]->decode({1, {0, 0, 300, 300}}, arena);
  }
  EXPECT_EQ(allocations_before_failure.exchange(-1), 0);
}

}  // namespace
}  // namespace fastread
