// WebDataset's rules for which members of a tar make up a sample.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/webdataset/tar.h"

namespace fastread {

// A member's path, split at the first dot of its file name.
struct MemberName {
  std::string_view key;
  std::string_view extension;
};

// Nothing for a member that belongs to no sample: a folder, a link, a name with no dot, a hidden
// file or other litter. Any thread may call it.
std::optional<MemberName> sample_name_of(const TarMember& member);

// The members of one record. It keeps its memory from one record to the next. For one thread.
class Sample {
 public:
  struct Member {
    std::string extension;  // In lower case.
    Bytes data;             // As stored, within the record.
    SparseLayout sparse;
    Bytes sparse_map;
  };

  // Replaces the contents. Throws a Fault for a malformed record, or if an extension comes twice.
  void read(Bytes record);

  std::string_view key() const { return key_; }
  // Sorted by extension.
  std::span<const Member> members() const { return std::span(members_).first(count_); }
  // Null if there is no such member.
  const Member* find(std::string_view extension) const;

 private:
  std::string key_;
  std::vector<Member> members_;  // Those past count_ are spare.
  size_t count_ = 0;
};

}  // namespace fastread
