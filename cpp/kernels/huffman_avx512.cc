// Huffman decoding with one stretch of the scan in each 16-bit lane. A step decodes one symbol in
// every lane, with no branch and no gather: the tables are looked up with permutations.
#include <immintrin.h>

#include "kernels/jpeg_x86.h"

#define FASTREAD_INLINE [[gnu::always_inline]] FASTREAD_AVX512 inline

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array drops the attributes of a vector type.
namespace fastread {
namespace {

constexpr size_t kLanes = 32;
// The steps between two refills. A symbol of a photo has 4 to 7 bits, and a refill gives at
// least 57.
constexpr size_t kSteps = 8;
constexpr __mmask64 kLowBytes = 0x5555555555555555;

FASTREAD_INLINE __m512i all(int value) { return _mm512_set1_epi16(static_cast<int16_t>(value)); }
FASTREAD_INLINE __m512i load64(const void* at) { return _mm512_loadu_si512(at); }
FASTREAD_INLINE __m512i look_up(const std::array<uint16_t, 32>& table, __m512i index) {
  return _mm512_permutexvar_epi16(index, load64(table.data()));
}
FASTREAD_INLINE __m512i look_up_byte(const uint8_t* table_of_128, __m512i index) {
  return _mm512_permutex2var_epi8(load64(table_of_128), index, load64(table_of_128 + 64));
}

// The coefficients of one step, which plain stores put in their places a little later. That is
// faster than a scatter, and fills the time that the next steps spend waiting for each other.
struct alignas(64) Found {
  std::array<uint32_t, kLanes> places{};
  std::array<int16_t, kLanes> values{};

  [[gnu::always_inline]] void put(int16_t* coefficients) const {
    // Unpacking has put the places in another order than the values. Without volatile, the compiler
    // would extract each from a vector register, which is far slower than a load.
#pragma GCC unroll 32
    for (size_t i = 0; i < kLanes; ++i) {
      const uint32_t place = *static_cast<const volatile uint32_t*>(&places[i]);
      coefficients[place] =
          *static_cast<const volatile int16_t*>(&values[i % 16 / 4 * 8 + i / 16 * 4 + i % 4]);
    }
  }
};

// Picks word `first` of 16 big-endian 64-bit numbers, and then the word after it.
constexpr auto word_picks(size_t first) {
  std::array<uint8_t, 64> picks{};
  for (size_t i = 0; i < picks.size(); ++i)
    picks[i] = static_cast<uint8_t>(i % 32 / 2 * 8 + 2 * (first + i / 32) + 1 - i % 2);
  return picks;
}
constexpr std::array kWordPicks{word_picks(0), word_picks(2)};

// One vector of lanes.
struct Lanes {
  __m512i bytes[2]{};   // Where the last refill read the scan, in 32 bits for each lane.
  __m512i window[4]{};  // The coming bits, from the top of window[0] on.
  __m512i used{};       // The bits since `bytes` of the symbols that have been decoded.
  __m512i block{};
  __m512i end{};
  __m512i place{};  // The next position on the zigzag.
  __m512i state{};
  __mmask32 active = 0;  // A lane rests from the end of its bits or blocks until the next refill.

  // Gives the stretches from `next` on to the lanes that have finished.
  FASTREAD_INLINE void take(const Stretches& stretches, size_t& next) {
    const __mmask32 idle = _mm512_cmpge_epu16_mask(block, end);
    if (idle == 0 || next == stretches.count) return;
    block = _mm512_mask_expand_epi16(block, idle, load64(stretches.firsts + next));
    end = _mm512_mask_expand_epi16(end, idle, load64(stretches.ends + next));
    __m256i odd_bits[2];
    for (size_t half = 0; half < 2; ++half) {
      const auto own = static_cast<__mmask16>(idle >> 16 * half);
      const __m512i bits = _mm512_maskz_expand_epi32(own, load64(stretches.bits + next));
      bytes[half] = _mm512_mask_srli_epi32(bytes[half], own, bits, 3);
      odd_bits[half] = _mm512_cvtepi32_epi16(bits);
      next += static_cast<size_t>(std::popcount(own));
    }
    const __m512i both = _mm512_inserti64x4(_mm512_castsi256_si512(odd_bits[0]), odd_bits[1], 1);
    used = _mm512_mask_mov_epi16(used, idle, both & all(7));
    next = std::min(next, stretches.count);
  }

  FASTREAD_INLINE void refill(Bytes scan) {
    active = _mm512_cmplt_epu16_mask(block, end);
    const __m512i whole = _mm512_srli_epi16(used, 3);
    used &= all(7);
    __m512i words[2][2];
    for (size_t half = 0; half < 2; ++half) {
      const __m512i moved = _mm512_cvtepu16_epi32(half == 0 ? _mm512_castsi512_si256(whole)
                                                            : _mm512_extracti64x4_epi64(whole, 1));
      bytes[half] = _mm512_min_epu32(_mm512_add_epi32(bytes[half], moved),
                                     _mm512_set1_epi32(static_cast<int>(scan.size())));
      const __m512i low =
          _mm512_i32gather_epi64(_mm512_castsi512_si256(bytes[half]), scan.data(), 1);
      const __m512i high =
          _mm512_i32gather_epi64(_mm512_extracti64x4_epi64(bytes[half], 1), scan.data(), 1);
      for (size_t pair = 0; pair < 2; ++pair)
        words[pair][half] = _mm512_permutex2var_epi8(low, load64(kWordPicks[pair].data()), high);
    }
    for (size_t pair = 0; pair < 2; ++pair) {
      window[2 * pair] = _mm512_shuffle_i64x2(words[pair][0], words[pair][1], 0x44);
      window[2 * pair + 1] = _mm512_shuffle_i64x2(words[pair][0], words[pair][1], 0xee);
    }
    shift(used);
  }

  // By 0 to 15 bits.
  FASTREAD_INLINE void shift(__m512i bits) {
    for (size_t i = 0; i < 3; ++i) window[i] = _mm512_shldv_epi16(window[i], window[i + 1], bits);
    window[3] = _mm512_sllv_epi16(window[3], bits);
  }

  FASTREAD_INLINE void step(const LaneTables& tables, Found& found) {
    __m512i node = look_up(tables.table_of_state, state);
#pragma GCC unroll 4
    for (size_t round = 0; round < LaneTables::kRounds; ++round) {
      const __m512i limit = look_up(tables.limits[round], round == 0 ? state : node);
      node = _mm512_mask_add_epi16(node, _mm512_cmpge_epu16_mask(window[0], limit), node,
                                   all(4 << round));
    }
    const __m512i spare =
        _mm512_maskz_permutexvar_epi8(kLowBytes, node, load64(tables.shifts.data()));
    const __m512i index =
        _mm512_add_epi16(_mm512_srlv_epi16(window[0], spare),
                         _mm512_permutex2var_epi16(load64(tables.offsets.data()), node,
                                                   load64(&tables.offsets[32])));
    __m512i symbol = look_up_byte(tables.symbols.data(), index);  // Its high byte is garbage.
    for (size_t first = 128; first < tables.symbols.size(); first += 128) {
      symbol =
          _mm512_mask_mov_epi16(symbol, _mm512_test_epi16_mask(index, all(static_cast<int>(first))),
                                look_up_byte(&tables.symbols[first], index));
    }

    // A code can have 16 bits, which is too many for one shift. So its last bit goes with the
    // value.
    const __m512i code_bits = spare ^ all(15);
    const __m512i value_bits = symbol & all(15);
    shift(code_bits);
    const __m512i to_bottom = _mm512_sub_epi16(all(17), value_bits);
    __m512i value = _mm512_srlv_epi16(_mm512_add_epi16(window[0], window[0]), to_bottom);
    value = _mm512_mask_sub_epi16(value, _mm512_testn_epi16_mask(window[0], all(0x4000)), value,
                                  _mm512_srlv_epi16(all(-1), to_bottom));
    shift(value_bits);

    const __m512i now_used = _mm512_add_epi16(_mm512_add_epi16(used, code_bits), value_bits);
    active = _mm512_mask_cmple_epu16_mask(active, now_used, all(64));
    used = _mm512_mask_mov_epi16(used, active, now_used);

    // A symbol with no value stores a zero where there is one already. A lane that rests stores
    // into block 0.
    const __m512i at = _mm512_add_epi16(place, _mm512_srli_epi16(symbol, 4) & all(15));
    const __m512i natural =
        _mm512_slli_epi16(_mm512_permutexvar_epi8(at, load64(kNaturalOrder.data())), 10);
    const __m512i into = _mm512_maskz_mov_epi16(active, block);
    _mm512_store_si512(found.places.data(),
                       _mm512_srli_epi32(_mm512_unpacklo_epi16(natural, into), 10));
    _mm512_store_si512(&found.places[16],
                       _mm512_srli_epi32(_mm512_unpackhi_epi16(natural, into), 10));
    _mm512_store_si512(found.values.data(), value);

    const __mmask32 in_ac = _mm512_mask_test_epi16_mask(active, place, place);
    const __mmask32 ended = _kor_mask32(_mm512_mask_testn_epi16_mask(in_ac, symbol, all(0xfe)),
                                        _mm512_mask_cmpge_epu16_mask(active, at, all(63)));
    place = _mm512_mask_mov_epi16(_mm512_mask_add_epi16(place, active, at, all(1)), ended, all(0));
    state =
        _mm512_mask_mov_epi16(_mm512_mask_mov_epi16(state, active, state | all(LaneTables::kInAc)),
                              ended, look_up(tables.state_after_block, state));
    block = _mm512_mask_add_epi16(block, ended, block, all(1));
    active = _mm512_mask_cmplt_epu16_mask(active, block, end);
  }
};

// A step is one long chain of dependent instructions, so two vectors take hardly longer than one.
template <size_t kVectors>
FASTREAD_AVX512 void decode_in(const LaneTables& tables, const Stretches& stretches, Bytes scan,
                               int16_t* coefficients) {
  Lanes lanes[kVectors];
  Found found[kSteps][kVectors];
  for (size_t next = 0;;) {
    __mmask32 any = 0;
#pragma GCC unroll 4
    for (Lanes& each : lanes) {
      each.take(stretches, next);
      each.refill(scan);
      any |= each.active;
    }
    if (any == 0) break;
#pragma GCC unroll 1
    for (auto& step : found) {
#pragma GCC unroll 4
      for (size_t i = 0; i < kVectors; ++i) {
        step[i].put(coefficients);
        lanes[i].step(tables, step[i]);
      }
    }
  }
  for (const auto& step : found) {
    for (const Found& each : step) each.put(coefficients);
  }
}

}  // namespace

void avx512_decode_stretches(const LaneTables& tables, const Stretches& stretches, Bytes scan,
                             DctBlock* blocks) {
  (stretches.count <= kLanes ? decode_in<1> : decode_in<2>)(tables, stretches, scan, blocks[0]);
}

}  // namespace fastread
// NOLINTEND(modernize-avoid-c-arrays)
