// Local files, read by position.
#pragma once

#include <string>
#include <utility>

#include "base/bytes.h"

namespace fastread {

// What tells one version of a file from another.
struct FileStamp {
  uint64_t size = 0;
  int64_t modified_ns = 0;
  bool operator==(const FileStamp&) const = default;
};

// Throws a Fault unless the file at `path` still has this stamp.
void expect_unchanged(const std::string& path, FileStamp stamp);

// Whether a program serves the file (FUSE), as with a mounted bucket. False if that cannot be told.
bool on_user_file_system(const std::string& path);

// An open regular file. Any number of threads may read it at once. Failures throw a Fault.
class File {
 public:
  explicit File(const std::string& path);
  // Also insists that the file is the version seen earlier.
  File(const std::string& path, FileStamp expected);
  // An empty one in `folder`, with no name, which can be written too.
  static File temporary(const std::string& folder);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // As it was when opened.
  FileStamp stamp() const { return stamp_; }
  int descriptor() const { return descriptor_; }

  // Fills all of `out`.
  void read(uint64_t offset, MutableBytes out) const;

  // For a temporary file. stamp() changes only with restamp().
  void write(uint64_t offset, Bytes data) const;
  void restamp();

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  FileStamp stamp_;
};

// Writes `pieces` to a temporary file beside `path`, and renames it. False if that fails.
// The umask gives its permissions.
bool replace_file(const std::string& path, std::span<const Bytes> pieces);

}  // namespace fastread
