// Local files, read by position.
#pragma once

#include <functional>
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

// Throws a Fault unless the file at `path` still has the given stamp.
void expect_unchanged(const std::string& path, FileStamp stamp);

bool file_exists(const std::string& path);

// Whether the file is on FUSE, as a mounted bucket is. False if the system cannot tell.
bool is_on_fuse(const std::string& path);

// Where large temporary files go: $TMPDIR, or else /var/tmp, since /tmp may be in memory.
std::string temporary_folder();

// Owns the descriptor of a regular file. Any number of threads may read the file at once. Failures
// throw a Fault.
class File {
 public:
  explicit File(const std::string& path);
  // Also throws a Fault unless the file still has the stamp `expected`.
  File(const std::string& path, FileStamp expected);
  // Makes an empty, writable file in `folder`. It has no name, and so vanishes when it is closed.
  static File temporary(const std::string& folder);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // The stamp when the file was opened, or at the last restamp().
  FileStamp stamp() const { return stamp_; }
  int descriptor() const { return descriptor_; }

  // Fills all of `out`. A file that ends too soon counts as changed.
  void read(uint64_t offset, MutableBytes out) const;

  // Only a temporary() file can be written. stamp() shows the new size after restamp(), which no
  // other thread may overlap.
  void write(uint64_t offset, Bytes data) const;
  void restamp();

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  FileStamp stamp_;
};

// Replaces the file at `path` atomically, by writing `pieces` to a temporary file beside it and
// renaming that. Returns false on failure. The umask gives the file's permissions.
bool replace_file(const std::string& path, std::span<const Bytes> pieces);

// Writes bytes at an offset, and returns false on failure. Any thread may call it.
using WriteAt = std::function<bool(uint64_t, Bytes)>;
// Replaces the file at `path` atomically with what `fill` writes. If `fill` returns false or
// throws, nothing is replaced.
bool replace_file(const std::string& path, const std::function<bool(const WriteAt&)>& fill);

}  // namespace fastread
