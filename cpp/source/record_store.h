// Reading and naming the records that a source has located.
#pragma once

#include <bit>
#include <memory>
#include <vector>

#include "base/buffer_pool.h"
#include "base/parallel.h"
#include "formats/record.h"
#include "kernels/known_crcs.h"
#include "values/value_format.h"

namespace fastread {

// Memory that one thread reads records into, and reuses for the next records.
class ReadBuffers {
 public:
  explicit ReadBuffers(BufferPool& pool) : pool_(pool) {}

  // The memory stays valid until reuse().
  MutableBytes take(size_t size) {
    if (used_ == buffers_.size()) buffers_.emplace_back();
    std::unique_ptr<Buffer>& buffer = buffers_[used_++];
    if (!buffer || buffer->size() < size)
      buffer = pool_.acquire(std::bit_ceil(std::max(size, 32 * kKiB)));
    return {buffer->data(), size};
  }
  void reuse() { used_ = 0; }

 private:
  BufferPool& pool_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  size_t used_ = 0;
};

// Gives memory of this size, which lasts as long as the records that are read into it; or null if
// there is none to spare.
using Reserve = std::function<uint8_t*(size_t)>;

// One collection of records as it is stored, such as a list of TFRecord files or of URLs. The
// Source that names it keeps it alive. Thread-safe, and usable after a fork.
//
// A worker takes a few records through fetch(), verify(), expect_intact() and accept(), in that
// order, and parses and decodes them between fetch() and expect_intact(). Each throws a Fault about
// one of the records.
class RecordStore {
 public:
  virtual ~RecordStore() = default;

  virtual const ValueFormat& format() const = 0;

  // Brings the records into memory on an I/O thread, so that fetch() will wait for no storage. A
  // record that cannot be read, or gets no memory, is left as it is for fetch().
  virtual void prefetch(std::span<RecordRef> /*records*/, const Reserve& /*reserve*/) const {}
  // Reads the records that are not in memory yet, and gives the payload of each.
  virtual void fetch(std::span<RecordRef> records, std::span<Bytes> payloads, ReadBuffers& buffers,
                     const Poll& poll) const = 0;
  // Checks the records against their checksums.
  virtual void verify(std::span<const RecordRef> /*records*/, const KnownCrcs& /*crcs*/) const {}
  // Checks that no mapped file has lost bytes while these records were being read from it.
  virtual void expect_intact(std::span<const RecordRef> /*records*/) const {}
  // Notes that the records have been decoded with no error.
  virtual void accept(std::span<const RecordRef> /*records*/,
                      std::span<const Bytes> /*payloads*/) const {}

  // Fills `out` from byte `offset` of the record, which is not verified. Returns false if the
  // record can only be fetched whole.
  virtual bool read_part(const RecordRef& /*record*/, uint64_t /*offset*/,
                         MutableBytes /*out*/) const {
    return false;
  }

  // A hash of the files' paths, sizes and times, for caching what is worked out from the records.
  // Nothing if a change to the records could not be noticed.
  virtual std::optional<uint64_t> version(const Poll& /*poll*/) const { return std::nullopt; }
  // Called before and after each epoch. Throws DataError if a file has changed.
  virtual void expect_unchanged(const Poll& /*poll*/) const {}
  // Warnings about skipped damage that no earlier call has returned.
  virtual std::vector<std::string> take_warnings() const { return {}; }
  virtual bool may_warn() const { return false; }

  // The record's number among all of this store's. The records must have been counted.
  virtual uint64_t row_number(const RecordRef& record) const = 0;
  // The name of the record's file, as the user gave it.
  virtual std::string_view name(const RecordRef& record) const = 0;
  virtual Place place(const RecordRef& record) const = 0;
  // The error that users see for a fault in this record.
  virtual DataError error(const Fault& fault, const RecordRef& record) const {
    return fault.at(place(record));
  }
};

}  // namespace fastread
