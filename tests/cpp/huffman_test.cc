// Our Huffman decoder against libjpeg-turbo's, on files that libjpeg-turbo writes.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "image/huffman/hook.h"
#include "jpeg_pair.h"

namespace fastread {
namespace {

struct Recipe {
  J_COLOR_SPACE space = JCS_YCbCr;
  std::array<int, 4> sampling;  // Across and down, of the first component and of the second.
  int quality;
  uint64_t seed;
  Size size = {};  // Small and random, unless it is given.
};

// Flat, smooth and noisy parts give empty blocks, long runs of zeros and the longest codes.
std::string encoded(const Recipe& recipe) {
  std::mt19937_64 random(recipe.seed);
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr) {};  // libjpeg warns about the lowest qualities.
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = static_cast<JDIMENSION>(1 + random() % 90);
  jpeg.image_height = static_cast<JDIMENSION>(1 + random() % 70);
  if (recipe.size.width != 0) {
    jpeg.image_width = static_cast<JDIMENSION>(recipe.size.width);
    jpeg.image_height = static_cast<JDIMENSION>(recipe.size.height);
  }
  jpeg.input_components = recipe.space == JCS_GRAYSCALE ? 1 : recipe.space == JCS_CMYK ? 4 : 3;
  jpeg.in_color_space = recipe.space;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, recipe.quality, random() % 2 == 0 ? TRUE : FALSE);
  for (size_t c = 0; c < 2 && static_cast<int>(c) < jpeg.num_components; ++c) {
    jpeg.comp_info[c].h_samp_factor = recipe.sampling[2 * c];
    jpeg.comp_info[c].v_samp_factor = recipe.sampling[2 * c + 1];
  }
  jpeg.optimize_coding = random() % 2 == 0 ? TRUE : FALSE;
  jpeg.restart_interval = static_cast<unsigned>(random() % 3 == 0 ? 1 + random() % 9 : 0);
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<uint8_t> row(jpeg.image_width * static_cast<size_t>(jpeg.input_components));
  for (size_t y = 0; y < jpeg.image_height; ++y) {
    for (size_t x = 0; x < row.size(); ++x) {
      const std::array<uint64_t, 5> kinds{200, x + 2 * y, random(), random() % 2 * 255,
                                          128 + (x / 3 + y) % 2 * 9};
      row[x] = static_cast<uint8_t>(kinds[(x / 48 + y / 16 + recipe.seed) % kinds.size()]);
    }
    uint8_t* rows = row.data();
    jpeg_write_scanlines(&jpeg, &rows, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owned(bytes, std::free);
  return std::string(as_text({bytes, size}));
}

// Whether our decoder took the scan over and reached its end. A fallback to libjpeg would make the
// comparison pass trivially.
bool is_decoded_by_ours(Bytes file) {
  const auto jpeg = std::make_unique<huffman::Decompressor>(jpeg_kernels(), nullptr);
  jpeg_error_mgr errors{};
  jpeg->err = jpeg_std_error(&errors);
  jpeg_create_decompress(jpeg.get());
  jpeg_mem_src(jpeg.get(), file.data(), file.size());
  jpeg_read_header(jpeg.get(), TRUE);
  jpeg_start_decompress(jpeg.get());
  const size_t unread = jpeg->src->bytes_in_buffer;
  Arena arena;
  EXPECT_TRUE(jpeg->suits_our_decoder());
  jpeg->start_rows(file, {0, 0, jpeg->output_width, jpeg->output_height}, arena);
  jpeg->replace_entropy_decoder();
  uint8_t* row = arena.take<uint8_t>(4 * jpeg->output_width).data();
  while (jpeg->output_scanline < jpeg->output_height) jpeg_read_scanlines(jpeg.get(), &row, 1);
  const bool understood = jpeg->src->bytes_in_buffer == unread;
  jpeg_destroy_decompress(jpeg.get());
  return understood;
}

TEST(Huffman, EverySamplingAndQualityGivesLibjpegsPixelsInAnyRegion) {
  std::vector<Recipe> kinds{
      {JCS_GRAYSCALE, {1, 1, 1, 1}, 0, 0}, {JCS_GRAYSCALE, {2, 2, 1, 1}, 0, 0},
      {JCS_CMYK, {1, 1, 1, 1}, 0, 0},      {JCS_CMYK, {2, 2, 1, 1}, 0, 0},
      {JCS_YCbCr, {2, 2, 2, 1}, 0, 0},     {JCS_YCbCr, {1, 1, 2, 2}, 0, 0}};
  for (int across = 1; across <= 4; ++across) {
    for (int down = 1; down <= 4 && across * down <= 8; ++down)
      kinds.push_back({JCS_YCbCr, {across, down, 1, 1}, 0, 0});
  }
  const auto decoder = jpeg_decoder_with(Huffman::kOurs, jpeg_kernels(), nullptr);
  uint64_t seed = 0;
  for (Recipe recipe : kinds) {
    for (recipe.quality = 1; recipe.quality <= 100; ++recipe.quality) {
      recipe.seed = ++seed;
      const std::string file = encoded(recipe);
      ASSERT_TRUE(is_decoded_by_ours(as_bytes(file))) << seed;
      ASSERT_TRUE(decoders_agree(as_bytes(file), 0, SIZE_MAX)) << seed;
      ASSERT_TRUE(decoders_agree(as_bytes(file), seed, SIZE_MAX)) << seed;
      ASSERT_TRUE(decoded_by(*decoder, as_bytes(file), seed, SIZE_MAX) ==
                  decoded_by(*decoder, as_bytes(file), seed, SIZE_MAX, true))
          << seed;
    }
  }
}

TEST(Huffman, AWrongByteAnywhereGivesWhatLibjpegGives) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const std::string intact = encoded({JCS_YCbCr, {2, 1, 1, 1}, 30, seed});
    for (size_t at = 0; at < intact.size(); ++at) {
      std::string file = intact;
      file[at] = static_cast<char>(at % 3 == 0 ? 0xff : file[at] ^ 1 << at % 8);
      ASSERT_TRUE(decoders_agree(as_bytes(file), at % 2 * at, 20'000)) << seed << ' ' << at;
    }
  }
}

TEST(Huffman, LargeWideAndNarrowImagesGiveLibjpegsPixels) {
  uint64_t seed = 0;
  for (const Size size : {Size{520, 410}, {20'000, 17}, {9, 4000}}) {
    for (const auto sampling : {std::array{1, 1, 1, 1}, {2, 1, 1, 1}, {2, 2, 1, 1}}) {
      const std::string file = encoded({JCS_YCbCr, sampling, 90, ++seed, size});
      ASSERT_TRUE(decoders_agree(as_bytes(file), seed, SIZE_MAX)) << seed;
      ASSERT_TRUE(decoders_agree(as_bytes(file), 0, SIZE_MAX)) << seed;
    }
  }
}

TEST(Huffman, CoefficientsThatOverflowTheIdctGiveWhatLibjpegGives) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    std::string file = encoded({JCS_YCbCr, {1, 1, 1, 1}, 100, seed});
    // The first quantization table, which is all ones.
    std::fill_n(&file[file.find("\xff\xdb") + 5], 64, static_cast<char>(2 + seed * seed / 7));
    ASSERT_TRUE(decoders_agree(as_bytes(file), 0, SIZE_MAX)) << seed;
  }
}

TEST(JpegKernels, EveryChromaGivesJfifsColourIn16BitFixedPoint) {
  for (const Kernels* set : supported_kernels()) {
    const auto convert = jpeg_kernels(*set).rgb_from_ycbcr;
    std::array<std::array<uint8_t, 256>, 3> in{};
    std::array<uint8_t, 3 * 256> out{};
    for (int cb = 0; convert != nullptr && cb < 256; ++cb) {
      for (size_t x = 0; x < 256; ++x) {
        in[0][x] = static_cast<uint8_t>(cb < 128 ? 255 - x : x * 37);
        in[1][x] = static_cast<uint8_t>(cb);
        in[2][x] = static_cast<uint8_t>(x);
      }
      convert({in[0].data(), in[1].data(), in[2].data()}, 256, out.data());
      const auto fixed = [](double weight) { return static_cast<int>(weight * 65536 + 0.5); };
      for (size_t i = 0; i < out.size(); ++i) {
        const int cr = static_cast<int>(i / 3) - 128;
        const std::array added{fixed(1.402) * cr,
                               -fixed(0.34414) * (cb - 128) - fixed(0.71414) * cr,
                               fixed(1.772) * (cb - 128)};
        ASSERT_EQ(out[i], std::clamp(in[0][i / 3] + ((added[i % 3] + 32768) >> 16), 0, 255));
      }
    }
  }
}

// Without these tests, a decoder that never used its entry points would pass those above.
class EntryPoints : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_fingerprints()) GTEST_SKIP() << "this build has no xxHash";
  }

  static std::string photo(uint64_t seed, Size size = {200, 150}) {
    return encoded({JCS_YCbCr, {1, 1, 1, 1}, 90, seed, size});
  }
  std::string decoded(const std::string& file, Region region, const JpegKernels& set) {
    const auto decoder = jpeg_decoder_with(Huffman::kOurs, set, &store);
    Arena arena;
    decoder->open(as_bytes(file), arena);
    const Pixels pixels = decoder->decode({1, region}, arena);
    std::string out(as_text({pixels.at(region.left, region.bottom - 1), 3 * region.width()}));
    decoder->close();
    return out;
  }
  std::vector<huffman::EntryPoint> points_of(const std::string& file) {
    std::vector<huffman::EntryPoint> points;
    store.recall(fingerprint(as_bytes(file)), points);
    return points;
  }

  static constexpr Region kWhole{0, 0, 200, 150};
  huffman::EntryPointStore store{SharedMemory::unnamed(kMiB)};
};

TEST_F(EntryPoints, ReachAsFarAsAnyCropHasGone) {
  const std::string file = photo(1);
  for (const auto& [bottom, rows] : {std::pair(20U, 3), {90U, 12}, {50U, 12}, {150U, 19}}) {
    decoded(file, {30, 10, 60, bottom}, jpeg_kernels());
    int mcus = 0;
    for (const huffman::EntryPoint& point : points_of(file)) mcus += point.mcus;
    EXPECT_EQ(mcus, rows * 25);
  }
}

TEST_F(EntryPoints, AreWhatALaterDecodingStartsFrom) {
  uint64_t seed = 0;
  for (const Kernels* set : supported_kernels()) {
    const std::string file = photo(++seed);
    const std::string twin = file + "after the end";
    const Region corner{100, 40, 200, 150};
    const std::string right = decoded(file, corner, jpeg_kernels(*set));
    auto points = points_of(file);
    for (huffman::EntryPoint& point : points) point.dc[0] = static_cast<int16_t>(point.dc[0] + 40);
    store.remember(fingerprint(as_bytes(twin)), 0, points);
    EXPECT_EQ(decoded(file, corner, jpeg_kernels(*set)), right);
    EXPECT_NE(decoded(twin, corner, jpeg_kernels(*set)), right);
  }
}

TEST_F(EntryPoints, LetLanesAndOurIdctDoTheWork) {
  if (jpeg_kernels().decode_stretches == nullptr) GTEST_SKIP() << "this CPU has no such kernels";
  static size_t stretches = 0;
  static size_t blocks = 0;
  JpegKernels counting = jpeg_kernels();
  counting.decode_stretches = [](const LaneTables& tables, const Stretches& given, auto... rest) {
    stretches += given.count;
    jpeg_kernels().decode_stretches(tables, given, rest...);
  };
  counting.inverse_dct = [](const BlockRun& run, auto... rest) {
    blocks += run.count;
    return jpeg_kernels().inverse_dct(run, rest...);
  };
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    stretches = blocks = 0;
    const std::string file = photo(seed);
    const std::string first = decoded(file, kWhole, counting);
    EXPECT_EQ(stretches, 0U);
    EXPECT_EQ(decoded(file, kWhole, counting), first);
    EXPECT_EQ(stretches, points_of(file).size() - 1);
    EXPECT_EQ(blocks, 2U * 25 * 19 * 3);
  }
}

TEST_F(EntryPoints, DoNotServeAFileThatHasChangedInPlace) {
  std::string file = photo(2);
  for (size_t at = 700; at < file.size(); at += 331) {
    ASSERT_TRUE(decoders_agree(as_bytes(file), 0, SIZE_MAX)) << at;
    file[at] ^= 1;
    ASSERT_TRUE(decoders_agree(as_bytes(file), at, SIZE_MAX)) << at;
    file[at] ^= 1;
  }
}

// As if two files had one fingerprint. The sanitizers watch this test.
TEST_F(EntryPoints, OfAnotherFileTouchNoMemoryOutOfBounds) {
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    const Size size{8 + seed * 53 % 400, 8 + seed * 31 % 300};
    const std::string other = encoded({JCS_YCbCr,
                                       {2, 1 + static_cast<int>(seed % 2), 1, 1},
                                       static_cast<int>(3 * seed),
                                       seed,
                                       size});
    decoded(other, {0, size.height - 1, size.width, size.height}, jpeg_kernels());
    for (const Kernels* set : supported_kernels()) {
      const std::string file = photo(seed) + std::string(set->name);
      store.remember(fingerprint(as_bytes(file)), 0, points_of(other));
      EXPECT_EQ(decoded(file, {seed, seed, 200, 150}, jpeg_kernels(*set)).size(), 3 * (200 - seed));
    }
  }
}

TEST_F(EntryPoints, StayWithinTheirMemoryWhileThreadsAddThem) {
  const std::string file = photo(3);
  const Region right_half{100, 0, 200, 150};
  const std::string expected = decoded(file, right_half, jpeg_kernels());
  const auto points = points_of(file);
  std::vector<std::jthread> threads;
  for (uint64_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (uint64_t n = 0; n < 2000; ++n) {
        store.remember({n, n * thread}, 0, std::span(points).last(1 + n * thread % points.size()));
        if (n % 200 != 0) continue;
        EXPECT_EQ(decoded(file, right_half, jpeg_kernels()), expected);
      }
    });
  }
  threads.clear();
  EXPECT_LE(store.bytes(), kMiB);
  EXPECT_GT(store.bytes(), kMiB - 4 * kKiB);
  EXPECT_EQ(points_of(file).size(), points.size());
}

}  // namespace
}  // namespace fastread
