// Plans and files for the tests and the fuzzers.
#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <numeric>

#include "base/machine.h"
#include "formats/record_file.h"
#include "values/example_map.h"

namespace fastread {

using Texts = std::vector<std::string_view>;
using Ints = std::vector<int64_t>;

inline std::string example(const std::vector<std::pair<std::string_view, ValueList>>& features) {
  return encode_example(features);
}

inline Ints first_numbers(int64_t count) {
  Ints all(static_cast<size_t>(count));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

inline std::string tfrecords_node(const std::vector<std::string>& paths, bool salvage = false) {
  const Texts names(paths.begin(), paths.end());
  return example({{"kind", Texts{"tfrecords"}},
                  {"names", names},
                  {"paths", names},
                  {"verify", Ints{1}},
                  {"salvage", Ints{salvage}}});
}

inline RecordFile open_records(const std::string& path, RecordOptions options = {},
                               std::string_view kind = "tfrecords") {
  return {path, path, open_local_file(path), (*ContainerKind::find(kind))(), options};
}

inline std::string int64_node(std::string_view key, const Ints& shape) {
  return example(
      {{"kind", Texts{"int64"}}, {"dtype", Texts{"int64"}}, {"key", Texts{key}}, {"shape", shape}});
}

// The path of a file that samples.py has written.
inline std::filesystem::path sample_path(const std::string& name) {
  return std::filesystem::path(environment("FASTREAD_SAMPLES")) / name;
}

inline std::string sample(const std::string& name) {
  std::ifstream file(sample_path(name), std::ios::binary);
  if (!file) throw std::runtime_error(name + " is not in $FASTREAD_SAMPLES; run this through make");
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace fastread
