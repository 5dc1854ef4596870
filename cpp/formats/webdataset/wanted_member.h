// Reading one extension of one sample after another, whole or in parts.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "formats/webdataset/array_files.h"
#include "formats/webdataset/document_fields.h"
#include "formats/webdataset/sample.h"

namespace fastread {

inline constexpr std::string_view kSampleKey = "__key__";

// One extension that keys name, and what the current sample has under it. A "*" in the extension
// stands for a number, and makes the value a list of all such members. For one thread.
class WantedMember {
 public:
  explicit WantedMember(std::string extension);

  const std::string& extension() const { return extension_; }
  // Only some formats have parts: fields or arrays. So a key that is meant for another source of a
  // concat, such as "image/encoded", is absent even from a sample with the extension "image".
  bool has_parts() const { return read_document_ != nullptr || array_file_ != nullptr; }
  // Returns the number of the part with this path, such as "/meta/width". The path "/" is the
  // document's top value, or the file's only array.
  size_t add_part(std::string_view path);

  void start_sample() { looked_up_ = parsed_ = false; }
  // Both return nothing if the sample lacks the value. The member is looked up, inflated and parsed
  // at most once for each sample, and only if it is asked for. Failures throw a Fault.
  std::optional<Value> whole(const Sample& sample, Arena& arena);
  std::optional<Value> part(size_t number, const Sample& sample, Arena& arena);

  // The paths of up to `most` parts that could be read. A malformed member has few or none.
  std::set<std::string> list_parts(const Sample& sample, size_t most, Arena& arena);

 private:
  std::optional<Value> look_up(const Sample& sample, Arena& arena) const;
  std::optional<Value> numbered_members(const Sample& sample, Arena& arena) const;
  std::optional<Value> array(std::string_view name, Arena& arena) const;

  std::string extension_;
  std::string gzip_extension_;
  size_t star_;  // Where the extension has its "*", if anywhere.
  DocumentReader read_document_ = nullptr;
  const ArrayFile* array_file_ = nullptr;
  DocumentFields fields_;
  std::vector<std::string> array_names_;

  // Of the current sample.
  std::optional<Value> content_;
  std::vector<ArrayEntry> arrays_;
  bool looked_up_ = false;
  bool parsed_ = false;
};

}  // namespace fastread
