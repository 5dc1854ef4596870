#include <gtest/gtest.h>
#include <sys/auxv.h>

#include <cmath>
#include <random>

#include "kernels/augment_kernels.h"
#include "kernels/bfloat16.h"
#include "kernels/half.h"
#include "kernels/sets.h"

namespace fastread {

Kernels emulated_avx512_kernels();

namespace {

std::vector<const Kernels*> sets_to_test() {
  std::vector<const Kernels*> sets = supported_kernels();
#ifdef __x86_64__
  // The emulation calls AVX2 kernels.
  static const Kernels emulated = emulated_avx512_kernels();
  if (sets.size() > 1) sets.push_back(&emulated);
#endif
  return sets;
}

class KernelSet : public testing::TestWithParam<const Kernels*> {
 protected:
  std::vector<uint8_t> random_bytes(size_t count) {
    std::vector<uint8_t> bytes(count);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
    return bytes;
  }

  // Mostly of up to `bits` bits, and of any size one time in `rarity`.
  std::vector<int64_t> random_values(size_t count, uint64_t bits, uint64_t rarity) {
    std::vector<int64_t> values(count);
    for (int64_t& value : values) {
      const uint64_t width = 1 + random() % (random() % rarity == 0 ? 64 : bits);
      value = static_cast<int64_t>(random() >> (64 - width));
    }
    return values;
  }

  static std::vector<uint8_t> encode(const std::vector<int64_t>& values) {
    std::vector<uint8_t> bytes;
    for (const int64_t value : values) {
      auto rest = static_cast<uint64_t>(value);
      for (; rest > 127; rest /= 128) bytes.push_back(static_cast<uint8_t>(rest % 128 + 128));
      bytes.push_back(static_cast<uint8_t>(rest));
    }
    bytes.shrink_to_fit();
    return bytes;
  }

  const Kernels& set = *GetParam();
  std::mt19937_64 random{1};
};

INSTANTIATE_TEST_SUITE_P(All, KernelSet, testing::ValuesIn(sets_to_test()), [](const auto& each) {
  return std::string(each.param->name) + "_" + std::to_string(each.index);
});

#ifdef __aarch64__
TEST(Kernels, AnArmCpuGetsNeonAndUsesItsCrcInstructions) {
  const Kernels& fastest = *supported_kernels().back();
  EXPECT_EQ(fastest.name, "neon");
  const uint64_t features = getauxval(AT_HWCAP);
  EXPECT_EQ(fastest.crc32c == hardware_crc32c,
            (features & HWCAP_CRC32) != 0 && (features & HWCAP_PMULL) != 0);
}
#endif

TEST_P(KernelSet, Crc32cMatchesItsDefinitionAtEveryLength) {
  EXPECT_EQ(set.crc32c(as_bytes("123456789")), 0xe3069283);  // The standard check value.
  const std::vector<uint8_t> bytes = random_bytes(13'000);
  uint32_t crc = UINT32_MAX;
  for (size_t size = 0; size < bytes.size() - 1; ++size) {
    if (size < 3'200 || size % 7 == 0) {
      ASSERT_EQ(set.crc32c({&bytes[1], size}), ~crc) << size;
    }
    crc ^= bytes[1 + size];
    for (int bit = 0; bit < 8; ++bit) crc = crc % 2 == 1 ? crc / 2 ^ 0x82f63b78 : crc / 2;
  }
}

TEST_P(KernelSet, VarintsDecodeToTheValuesThatWereEncoded) {
  for (int round = 0; round < 600; ++round) {
    const auto values = random_values(random() % 400, 1 + random() % 60, 1 + random() % 300);
    const std::vector<uint8_t> bytes = encode(values);
    ASSERT_EQ(set.count_varints(bytes), values.size());

    // The output has room for fewer values than there are, exactly as many, or more.
    std::vector<int64_t> out(round % 2 == 0 ? values.size() : random() % 500);
    const size_t expected = std::min(out.size(), values.size());
    Bytes rest = bytes;
    ASSERT_EQ(set.decode_varints(rest, out), expected);
    const auto cut = values.begin() + static_cast<ptrdiff_t>(expected);
    ASSERT_TRUE(std::equal(values.begin(), cut, out.begin()));
    ASSERT_EQ(rest.size(), encode({cut, values.end()}).size());
  }
}

TEST_P(KernelSet, VarintsAreCountedInLongRunsOfEqualBytes) {
  EXPECT_EQ(set.count_varints(std::vector<uint8_t>(70'001, 0x7f)), 70'001);
  EXPECT_EQ(set.count_varints(std::vector<uint8_t>(70'001, 0xff)), 0);
}

TEST_P(KernelSet, DecodingStopsAtAVarintThatIsTooLongOrCutShort) {
  for (size_t good = 0; good < 150; ++good) {
    for (const bool cut_short : {false, true}) {
      std::vector<uint8_t> bytes = encode(random_values(good, 20, 1000));
      const size_t sound = bytes.size();
      bytes.insert(bytes.end(), cut_short ? 2 : 10, 0x81);
      if (!cut_short) bytes.insert(bytes.end(), 200, 1);
      std::vector<int64_t> out(1000);
      Bytes rest = bytes;
      ASSERT_EQ(set.decode_varints(rest, out), good);
      ASSERT_EQ(rest.data(), &bytes[sound]);
    }
  }
}

TEST_P(KernelSet, BytesBecomeFloatsAtEveryAlignmentAndPhase) {
  for (const size_t period : {0U, 16U, 21U, 258U}) {
    std::vector<float> mean, std;
    for (size_t i = 0; period != 0 && i < period + Scaling::kLanes; ++i) {
      mean.push_back(0.3F * static_cast<float>(i % period));
      std.push_back(0.7F + static_cast<float>(i % period));
    }
    for (size_t skew = 0; skew < 34; ++skew) {
      const std::vector<uint8_t> bytes = random_bytes(skew % 3 == 0 ? skew : random() % 700);
      std::vector<float> expected(skew + bytes.size() + 20, -1);
      std::vector<float> out = expected;
      for (size_t i = 0; i < bytes.size(); ++i) {
        const auto value = static_cast<float>(bytes[i]);
        expected[skew + i] = period == 0 ? value : (value - mean[i % period]) / std[i % period];
      }
      set.floats_from_bytes(bytes, &out[skew], {mean.data(), std.data(), period}, skew % 2 == 0);
      ASSERT_EQ(out, expected);
      std::ranges::fill(out, -1);
      ASSERT_EQ(set.stream_floats_with_crc(bytes, &out[skew], {mean.data(), std.data(), period}),
                set.crc32c(bytes));
      ASSERT_EQ(out, expected);
    }
  }
}

TEST_P(KernelSet, TwoChecksumsJoinIntoThatOfAllTheirBytes) {
  const std::vector<uint8_t> bytes = random_bytes(70'000);
  for (const size_t cut : {0U, 1U, 4'465U, 69'999U, 70'000U}) {
    const Bytes second = Bytes(bytes).subspan(cut);
    ASSERT_EQ(
        set.crc32c_join(set.crc32c(Bytes(bytes).first(cut)), set.crc32c(second), second.size()),
        set.crc32c(bytes));
  }
}

TEST_P(KernelSet, FloatsRoundToTheNearestHalfAndTiesToTheEvenOne) {
  const auto value_of = [](uint32_t half) {
    const int exponent = static_cast<int>(half / 1024);
    return std::ldexp(static_cast<float>(half % 1024 + (exponent == 0 ? 0 : 1024)),
                      std::max(exponent, 1) - 25);
  };
  std::vector<float> in{INFINITY, -1e10F, NAN};
  std::vector<uint16_t> expected{0x7c00, 0xfc00, 0x7e00};
  for (uint32_t half = 0; half < 0x7c00; ++half) {
    ASSERT_EQ(float_from_half(static_cast<uint16_t>(half)), value_of(half));
    const float tie = (value_of(half) + value_of(half + 1)) / 2;
    in.insert(in.end(),
              {-value_of(half), std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 1e9F)});
    for (const uint32_t bits : {half | 0x8000, half, half + half % 2, half + 1}) {
      expected.push_back(static_cast<uint16_t>(bits));
    }
  }
  std::vector<uint16_t> out(in.size());
  set.halves_from_floats(in, out.data());
  EXPECT_EQ(out, expected);
}

TEST_P(KernelSet, FloatsRoundToTheNearestBfloatAndTiesToTheEvenOne) {
  std::vector<float> in{INFINITY, std::bit_cast<float>(0x7f800001), std::bit_cast<float>(-1)};
  std::vector<uint16_t> expected{0x7f80, 0x7fc0, 0xffff};
  for (uint32_t bfloat = 0; bfloat < 0x7f80; ++bfloat) {
    for (const uint32_t rest : {0x80000000U, 0x7fffU, 0x8000U, 0x8001U})
      in.push_back(std::bit_cast<float>(bfloat << 16 | rest));
    for (const uint32_t bits : {bfloat | 0x8000, bfloat, bfloat + bfloat % 2, bfloat + 1})
      expected.push_back(static_cast<uint16_t>(bits));
  }
  std::vector<uint16_t> out(in.size());
  set.bfloats_from_floats(in, out.data());
  EXPECT_EQ(out, expected);
}

TEST_P(KernelSet, BytesBecomeSixteenBitFloatsAtEveryAlignmentAndPhase) {
  for (const size_t period : {0U, 16U, 21U, 258U}) {
    std::vector<float> mean, std;
    for (size_t i = 0; period != 0 && i < period + Scaling::kLanes; ++i) {
      mean.push_back(0.25F * static_cast<float>(i % period));
      std.push_back(0.5F + static_cast<float>(i % period) / 2);
    }
    for (size_t skew = 0; skew < 132; ++skew) {
      const bool halves = skew < 66;
      const std::vector<uint8_t> bytes = random_bytes(skew % 3 == 0 ? skew : random() % 700);
      std::vector<uint16_t> expected(skew + bytes.size() + 40, 0xaaaa);
      std::vector<uint16_t> out = expected;
      for (size_t i = 0; i < bytes.size(); ++i) {
        auto value = static_cast<float>(bytes[i]);
        if (period != 0) value = (value - mean[i % period]) / std[i % period];
        expected[skew + i] = halves ? half_from_float(value) : bfloat_from_float(value);
      }
      const auto kernel = halves ? set.halves_from_bytes : set.bfloats_from_bytes;
      kernel(bytes, &out[skew], {mean.data(), std.data(), period}, skew % 2 == 0);
      ASSERT_EQ(out, expected);
    }
  }
}

TEST_P(KernelSet, MixingAPairGivesEachItsRoundedWeightedSum) {
  const auto check = [&]<typename Element>(DType dtype, Element (*narrow)(float), auto widen) {
    for (size_t count = 0; count < 100; ++count) {
      const float own = count == 99 ? 1 : static_cast<float>(random() % 1000) / 999;
      std::vector<Element> a(count + 2), b(count + 2);
      for (size_t i = 0; i < a.size(); ++i) {
        a[i] = narrow(static_cast<float>(random() % 2551) / 10);
        b[i] = narrow(static_cast<float>(random() % 2551) / 10);
      }
      std::vector<Element> mixed_a = a, mixed_b = b;
      for (size_t i = 1; i <= count; ++i) {
        mixed_a[i] = narrow(own * widen(a[i]) + (1 - own) * widen(b[i]));
        mixed_b[i] = narrow(own * widen(b[i]) + (1 - own) * widen(a[i]));
      }
      set.mix_pair(dtype, reinterpret_cast<uint8_t*>(&a[1]), reinterpret_cast<uint8_t*>(&b[1]),
                   count, own);
      ASSERT_EQ(a, mixed_a) << name_of(dtype);
      ASSERT_EQ(b, mixed_b) << name_of(dtype);
    }
  };
  const auto as_float = [](auto value) { return static_cast<float>(value); };
  check(DType::kUint8, +[](float x) { return static_cast<uint8_t>(std::lround(x)); }, as_float);
  check(DType::kUint16, +[](float x) { return static_cast<uint16_t>(std::lround(x)); }, as_float);
  check(DType::kFloat32, +[](float x) { return x; }, as_float);
  check(DType::kFloat16, half_from_float, float_from_half);
  check(DType::kBfloat16, bfloat_from_float, float_from_bfloat);
}

TEST_P(KernelSet, BlendingGivesRoundedAndClampedWeightedSums) {
  for (int round = 0; round < 200; ++round) {
    const size_t count = 1 + random() % 13;
    const size_t channels = 1 + random() % 4;
    const size_t outputs = 1 + random() % 40;
    const size_t stride = ceil_div(count, 4) * 4;
    const size_t row_bytes = (outputs + count) * channels + 32;
    const std::vector<uint8_t> in = random_bytes(row_bytes * (count + 1));
    std::vector<uint32_t> first(outputs + 3);
    std::vector<int16_t> weights(first.size() * stride);
    for (size_t x = 0; x < outputs; ++x) {
      const size_t rising = std::min(outputs - 1, x * static_cast<size_t>(round % 7) / 2);
      first[x] = static_cast<uint32_t>(round % 2 == 0 ? rising : outputs - 1 - rising);
      for (size_t tap = 0; tap < count; ++tap) {
        weights[x * stride + tap] =
            static_cast<int16_t>(static_cast<int>(random() % (30'000 / count)) - 2'000);
      }
    }
    const auto blended = [&](size_t at, size_t step, size_t x) {
      double sum = 0;
      for (size_t tap = 0; tap < count; ++tap)
        sum += in[at + tap * step] * weights[x * stride + tap];
      return static_cast<int>(std::clamp(std::floor(sum / 16384 + 0.5), 0.0, 255.0));
    };

    std::vector<uint8_t> down(outputs * channels);
    set.blend_rows(in.data(), row_bytes, {weights.data(), count}, down);
    for (size_t i = 0; i < down.size(); ++i) ASSERT_EQ(down[i], blended(i, row_bytes, 0));

    const Taps taps{first.data(), weights.data(), outputs, count, stride};
    std::vector<uint8_t> strip(down.size() * (count + 1));
    set.blend_columns({in.data(), row_bytes, strip.data(), down.size(), count + 1}, taps, channels);
    for (size_t i = 0; i < strip.size(); ++i) {
      const size_t x = i % down.size() / channels;
      const size_t at = i / down.size() * row_bytes + first[x] * channels + i % channels;
      ASSERT_EQ(strip[i], blended(at, channels, x));
    }
  }
}

TEST_P(KernelSet, ChannelsAreSplitIntoPlanes) {
  for (const size_t channels : {3U, 4U}) {
    for (size_t count = 0; count < 140; ++count) {
      const std::vector<uint8_t> in = random_bytes(channels * count);
      std::vector<uint8_t> expected(in.size() + 64, 0xaa);
      std::vector<uint8_t> out = expected;
      for (size_t i = 0; i < in.size(); ++i) expected[i % channels * count + i / channels] = in[i];
      set.split_channels(in, channels, out.data());
      ASSERT_EQ(out, expected);
    }
  }
}

TEST_P(KernelSet, PixelsAreReversedWithinTheirRange) {
  for (const size_t channels : {1U, 3U, 4U}) {
    for (size_t count = 0; count < 40; ++count) {
      const std::vector<uint8_t> in = random_bytes(channels * count);
      std::vector<uint8_t> expected(in.size() + 16, 0xaa);
      std::vector<uint8_t> out = expected;
      for (size_t i = 0; i < in.size(); ++i)
        expected[(count - 1 - i / channels) * channels + i % channels] = in[i];
      set.reverse_pixels(in, channels, out.data());
      ASSERT_EQ(out, expected);
    }
  }
}

TEST_P(KernelSet, EveryLevelIsLookedUp) {
  LevelTable table;
  std::ranges::copy(random_bytes(table.size()), table.begin());
  std::vector<uint8_t> levels(256 + 71), expected(levels.size());
  for (size_t i = 0; i < levels.size(); ++i) {
    levels[i] = static_cast<uint8_t>(i * 7);
    expected[i] = table[levels[i]];
  }
  augment_kernels(set).look_up(table, levels);
  EXPECT_EQ(levels, expected);
}

TEST_P(KernelSet, AStreamingCopyTouchesOnlyItsRange) {
  for (size_t skew = 0; skew < 70; ++skew) {
    const std::vector<uint8_t> bytes = random_bytes(random() % 400);
    std::vector<uint8_t> expected(skew + bytes.size() + 70, 0xaa);
    std::vector<uint8_t> out = expected;
    std::ranges::copy(bytes, &expected[skew]);
    set.stream_copy(bytes, &out[skew]);
    ASSERT_EQ(out, expected);
  }
}

}  // namespace
}  // namespace fastread
