// The Storage seam: the bytes of one file or URL.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/parallel.h"
#include "io/byte_stream.h"
#include "io/read_ahead.h"

namespace fastread {

// Reading at any offset, for storage on which a seek is cheap. Thread-safe. Failures throw a Fault.
class RandomAccess {
 public:
  virtual ~RandomAccess() = default;

  // Fills all of `out`.
  virtual void read(uint64_t offset, MutableBytes out) const = 0;
  // Maps the file on first use. Empty if it cannot be mapped.
  virtual Bytes mapped() const = 0;
  // Throws a fatal Fault if a read from mapped() has hit a page that the file has lost.
  virtual void expect_mapping_intact() const = 0;
  // Throws a fatal Fault if the file now ends before `end`. A mapped file that is cut within a page
  // reads as zeros up to the end of that page, which expect_mapping_intact() cannot see.
  virtual void expect_mapped_up_to(uint64_t end) const = 0;
};

// One version of a file or URL: the one that was there when this object was made. Reading any other
// version fails. Thread-safe, and usable after a fork. Failures throw a Fault.
class Storage {
 public:
  static constexpr size_t kHeadBytes = 64;

  virtual ~Storage() = default;

  // Nothing if a server does not tell.
  virtual std::optional<uint64_t> size() const = 0;
  // Tells this version from others. Its size is an upper bound where size() is unknown.
  virtual FileStamp stamp() const = 0;
  // A checksum of a few bytes, which tells apart files whose size and time are the same.
  virtual uint32_t fingerprint() const = 0;
  // The first kHeadBytes bytes, or all if there are fewer.
  virtual Bytes head() const = 0;
  // The name under which an index of this file is cached.
  virtual std::string cache_key() const = 0;
  // False if a change to the file could not be noticed, so that its index must not be cached.
  virtual bool has_version() const { return true; }
  // Throws a fatal Fault if the file is no longer this version.
  virtual void expect_unchanged() const = 0;

  // Whether stream() can give a part of the file. If not, it always gives the whole.
  virtual bool has_ranges() const { return true; }
  // Reads bytes [begin, end). The stream calls `poll` while it waits for the network, and must not
  // outlive this object.
  virtual std::unique_ptr<ByteStream> stream(uint64_t begin, uint64_t end, const Poll& poll,
                                             const ReadAhead& read_ahead) const = 0;
  // Null for storage that can only be streamed.
  virtual const RandomAccess* random_access() const = 0;

  // Whether a stream waits for the network, and so should not run on a decoding thread.
  virtual bool remote() const = 0;
  // Whether each seek starts a new request, as in a bucket that is mounted through FUSE.
  virtual bool prefers_sequential_reads() const = 0;
  // How many files like this one may be streamed at once.
  virtual size_t most_streams() const { return SIZE_MAX; }
};

// Opens a local file, reads a few bytes at each end, and closes it again.
std::unique_ptr<Storage> open_local_file(std::string path);

}  // namespace fastread
