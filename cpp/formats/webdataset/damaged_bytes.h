// The bytes of a file that is being salvaged, for a format whose data has no checksums of its own.
#pragma once

#include <string>

#include "formats/read_window.h"
#include "formats/record_file.h"

namespace fastread {

// The bytes end early at each break in the compressed data, until pass_break() is called. Bytes
// that fail a compressor's checksum read as 0xff. To know of those in time, a compressed file is
// read through once beforehand. For one thread. `file` and `poll` must outlive it.
class DamagedBytes final : public Lookahead {
 public:
  DamagedBytes(const RecordFile& file, uint64_t offset, const Poll& poll,
               const ReadAhead& read_ahead);

  // `at` counts from offset().
  Bytes peek(uint64_t at, size_t size) override;
  uint64_t offset() const { return offset_; }
  // Moves on by `size` bytes, or as far as the bytes go. It takes no memory for them.
  void drop(uint64_t size);

  // Whether a break has been met, which lies at the end of the bytes that are in view.
  bool has_break() const { return !break_.empty(); }
  // Goes on after the break, and returns what was wrong there.
  std::string pass_break();
  // Whether a Fault from peek() or drop() was the storage's, and so says nothing about the data.
  bool storage_failed() const { return storage_failed_; }

 private:
  // False at the end of the file, and at a break.
  bool read_more();

  const Poll& poll_;
  ReadWindow window_;
  uint64_t offset_;
  std::string break_;
  bool storage_failed_ = false;
};

}  // namespace fastread
