// The files that a writer appends to. For one thread at a time. Failures throw std::system_error.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/parallel.h"

namespace fastread::writing {

class OutputFiles {
 public:
  // One file, through a copy of `descriptor`. Only `durable` files are synced to the disk.
  OutputFiles(int descriptor, bool durable);
  // Makes files named "0", "1" and so on in `folder`. At most a quarter of the limit on open files
  // stay open, and any other is opened for each write.
  OutputFiles(std::string folder, size_t count, bool durable);
  OutputFiles(OutputFiles&&) = default;
  OutputFiles& operator=(OutputFiles&&) = delete;
  ~OutputFiles();

  size_t size() const { return files_.size(); }

  // Appends `first`, and then `second`.
  void append(size_t file, Bytes first, Bytes second = {});

  // Syncs the files of a folder, and closes all. The caller syncs a descriptor that it gave.
  // No other call may follow.
  void close(const Poll& poll);

 private:
  struct State {
    int descriptor = -1;
    uint64_t size = 0;
    uint64_t sent_to_disk = 0;
  };

  void open(size_t file, int flags);
  void close_file(size_t file);

  std::string folder_;
  std::vector<State> files_;
  size_t kept_open_ = 1;
  bool durable_;
};

}  // namespace fastread::writing
