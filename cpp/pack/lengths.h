// Source.lengths: how many values each row has, scanned once and cached.
#pragma once

#include "loader/reader.h"
#include "pack/cached_arrays.h"

namespace fastread {

// Copies share the numbers. Immutable.
class Lengths {
 public:
  // Stands for the length of a bad row.
  static constexpr uint32_t kUnreadable = UINT32_MAX;
  // The longest row, which leaves room for a separator below kUnreadable.
  static constexpr uint32_t kLongest = UINT32_MAX - 2;
  static constexpr uint64_t kMostRows = UINT32_MAX;

  Lengths() = default;
  // Takes the lengths from the cache, or scans the rows on all cores. Each of `counter`'s columns
  // gives a row's length, and a row on which they differ throws DataError. So does a source with
  // only bad rows. `identity` tells these rows and columns from any others of the same files.
  Lengths(const std::shared_ptr<const Reader>& counter, std::string_view identity,
          const Poll& poll);

  std::span<const uint32_t> all() const { return arrays_.get<uint32_t>(0); }
  // A key for cached tables that depend only on the lengths.
  uint64_t checksum() const { return arrays_.checksum(); }
  bool torn() const { return arrays_.torn(); }

  // Throws the error of the first bad row, if there is one.
  void expect_all_readable(const Reader& counter, const Poll& poll) const;
  // Drops the cached lengths, which a row has shown to be wrong, and returns the error to throw.
  [[nodiscard]] DataError reject(Place place) const;

 private:
  CachedArrays file_;
  Arrays arrays_;
};

}  // namespace fastread
