// Hashes and counter-based random numbers, as pure functions. The order of rows and the keys of
// caches are built on them, so their values never change between releases.
#pragma once

#include <cstdint>
#include <string_view>

namespace fastread {

// The SplitMix64 finaliser: a bijection in which every input bit moves every output bit.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// The `n`th value of the random sequence that `key` names.
constexpr uint64_t derive(uint64_t key, uint64_t n) {
  return mix(key + (n + 1) * 0x9e3779b97f4a7c15);
}

// Maps a random 64-bit word onto [0, bound).
constexpr uint64_t below(uint64_t random, uint64_t bound) {
  return static_cast<uint64_t>((static_cast<__uint128_t>(random) * bound) >> 64);
}

// The `n`th value of the sequence that `key` names, as a fraction in [0, 1).
constexpr double unit_draw(uint64_t key, uint64_t n) {
  return static_cast<double>(derive(key, n) >> 11) * 0x1p-53;
}

// Hashes `text`. Pass an earlier result as `hash` to continue from it.
constexpr uint64_t hash_text(std::string_view text, uint64_t hash = 0) {
  for (const char c : text) hash = derive(hash, static_cast<uint8_t>(c));
  return hash;
}

}  // namespace fastread
