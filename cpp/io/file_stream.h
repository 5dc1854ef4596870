// Reading a local file from start to end, on fast storage or slow.
#pragma once

#include <optional>

#include "io/byte_stream.h"
#include "io/read_ahead.h"

namespace fastread {

// Reads bytes [begin, end) of a file, which must still have the stamp `expected`. Owned by its
// reader, and for one thread at a time.
//
// Each time that a read has to wait, the stream asks the kernel for four times as many of the
// coming bytes, up to `read_ahead`. Many requests are then in flight, and the page cache holds the
// bytes.
//
// Streams keep at most a quarter of the process's descriptors open. Further streams open their
// file for each read.
class FileStream final : public ByteStream {
 public:
  // Nanoseconds that a thread has slept for storage.
  struct Waits {
    uint64_t opening = 0;
    uint64_t reading = 0;
  };

  FileStream(std::string path, FileStamp expected, uint64_t begin, uint64_t end,
             ReadAhead read_ahead = {});
  FileStream(const FileStream&) = delete;
  FileStream& operator=(const FileStream&) = delete;
  ~FileStream() override;

  size_t read(MutableBytes out) override;
  bool jump(uint64_t bytes) override;
  bool has_waited() const override { return prefetch_bytes_ != 0; }

  // The calling thread's waits in any stream, since its last call of this function.
  static Waits take_waits();

 private:
  // Opens the file if it is not open.
  const File& open();
  void prefetch(const File& file, uint64_t until);

  std::string path_;
  FileStamp stamp_;
  ReadAhead read_ahead_;
  std::optional<File> file_;
  bool kept_open_ = false;
  bool first_read_ = true;
  uint64_t offset_;
  uint64_t end_;
  uint64_t prefetch_bytes_ = 0;
  uint64_t prefetched_ = 0;  // The offset up to which the kernel has been asked.
};

}  // namespace fastread
