// Downloads kept between epochs and runs. docs/formats.md describes the files.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace fastread {

// Threads and processes may share it. A damaged entry is no entry.
class DownloadCache {
 public:
  // With an empty `folder`, it keeps nothing.
  explicit DownloadCache(std::string folder) : folder_(std::move(folder)) {}

  bool enabled() const { return !folder_.empty(); }
  bool has(std::string_view key) const;

  // `reserve(size)` returns memory to read into.
  std::optional<Bytes> load(std::string_view key,
                            const std::function<uint8_t*(size_t)>& reserve) const;

  // The first failure in a process is reported on standard error.
  void save(std::string_view key, Bytes content) const;
  void drop(std::string_view key) const;

 private:
  std::string path_of(std::string_view key) const;

  std::string folder_;
};

}  // namespace fastread
