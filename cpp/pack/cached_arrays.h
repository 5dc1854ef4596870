// Arrays that are slow to work out, kept beside the index cache and shared between processes.
// docs/formats.md describes the files.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/parallel.h"
#include "io/mapping.h"

namespace fastread {

// A list of arrays of numbers, in this process's memory or mapped from the cache. Copies share the
// memory. Any thread may call the const methods.
//
// A mapped file can change at any moment, so check any number that is used as an index.
class Arrays {
 public:
  // Nothing if the file is missing, damaged or of another key.
  static std::optional<Arrays> load(const std::string& path, uint64_t key);
  // Returns whether the file was written.
  bool save(const std::string& path, uint64_t key) const;

  template <typename Number>
  void add(std::vector<Number> numbers) {
    const auto owner = std::make_shared<std::vector<Number>>(std::move(numbers));
    arrays_.emplace_back(reinterpret_cast<const uint8_t*>(owner->data()),
                         owner->size() * sizeof(Number));
    owners_.push_back(owner);
  }
  // Empty if there is no such array.
  template <typename Number>
  std::span<const Number> get(size_t array) const {
    const Bytes bytes = array < arrays_.size() ? arrays_[array] : Bytes();
    return {reinterpret_cast<const Number*>(bytes.data()), bytes.size() / sizeof(Number)};
  }

  // A checksum of the sizes and contents. Unless the arrays were loaded, this reads them all.
  uint64_t checksum() const;
  // Whether the file has shrunk under its mapping, so that the numbers cannot be trusted.
  bool torn() const { return mapping_ && mapping_->torn(); }

 private:
  std::vector<Bytes> arrays_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::shared_ptr<const Mapping> mapping_;
  std::optional<uint64_t> loaded_checksum_;
};

// How to work out arrays that the cache lacks.
struct ArraysJob {
  const char* title;  // Of the progress bar.
  uint64_t total;     // What `done` rises to.
  // Runs first, on the calling thread. It may be empty.
  std::function<void()> prepare;
  // Runs as a BackgroundTask, and so must own all that it uses.
  std::function<Arrays(const Poll&, std::atomic<uint64_t>& done)> make;
};

// One file of the cache. The cache only saves time: a missing or damaged file is made again, and
// one that cannot be written is left out. A plain value.
class CachedArrays {
 public:
  CachedArrays() = default;
  // `key` must cover all that the arrays depend on. With none, nothing is cached.
  CachedArrays(std::optional<uint64_t> key, std::string_view suffix);

  // Loads the arrays, or else runs the job and saves its result. Of the processes that ask at the
  // same time, one runs the job and the others wait.
  Arrays get(const ArraysJob& job, const Poll& poll) const;
  // Deletes a file that reading has shown to be wrong.
  void drop() const;

 private:
  std::optional<Arrays> load() const;
  Arrays make_and_save(const ArraysJob& job, const Poll& poll) const;

  uint64_t key_ = 0;
  std::string path_;  // Empty if nothing is cached.
};

}  // namespace fastread
