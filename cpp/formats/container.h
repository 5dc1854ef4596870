// The Container seam: how one file format divides a file into records.
//
// Streaming, decompression, remote reading, indexes and their cache are written once against this
// interface. docs/extending.md shows how to add a container.
#pragma once

#include <memory>
#include <optional>

#include "base/parallel.h"
#include "base/registry.h"
#include "io/inflate.h"
#include "io/read_ahead.h"
#include "kernels/known_crcs.h"
#include "values/value_format.h"

namespace fastread {

class RecordFile;

// A file's uncompressed bytes, from the start of a record on. For one thread.
class Lookahead {
 public:
  virtual ~Lookahead() = default;

  // Returns the bytes from `at` past the record's start: at least `size` of them, or all that the
  // file has left. They are valid until the next call. Throws a Fault if they cannot be read.
  virtual Bytes peek(uint64_t at, size_t size) = 0;
};

// Finds the undamaged records of a damaged file, and reports the damage to the file's DamageLog.
// For one thread.
class Salvager {
 public:
  virtual ~Salvager() = default;

  // The next record whose checksums hold, valid until the next call. Empty at the end of the file.
  virtual Bytes next() = 0;
  // Where the record that next() returned starts.
  virtual uint64_t offset() const = 0;
  virtual bool met_damage() const = 0;
};

// One file format. It has no state, and any thread may call it. Each is either a FramedContainer or
// a ChunkedContainer. Mapped bytes can change at any moment, so no method may rely on what an
// earlier call has checked.
class Container {
 public:
  // What a file's first bytes say about it.
  struct Start {
    Compression compression = Compression::kNone;
    uint64_t likely_record_bytes = UINT64_MAX;  // The default means that they do not say.
  };

  virtual ~Container() = default;

  // How the payload of a record becomes values.
  virtual const ValueFormat& values() const = 0;
  // The bytes of each record that do not count against max_record_bytes. No record is smaller.
  virtual uint64_t framing_bytes() const = 0;
  // Ends the name of this format's files in the index cache.
  virtual std::string_view index_suffix() const = 0;

  // What to tell a user whose file is damaged.
  virtual std::string_view cure_for_damage() const { return "copy the file again"; }

  // `head` is Storage::head().
  virtual Start examine(Bytes head) const = 0;
  // Returns the part of a record that values() parses. Returns nothing, or throws a Fault that says
  // more, if the bytes are not exactly one record.
  virtual std::optional<Bytes> payload(Bytes record, uint64_t offset) const = 0;
  // Throws a Fault if the payload does not match its checksum.
  virtual void verify(Bytes /*record*/, const KnownCrcs& /*crcs*/) const {}
};

// A format whose records lie end to end from a file's first byte. A record includes whatever
// framing and padding comes before the next.
class FramedContainer : public Container {
 public:
  // Returns the size of the record that starts at `offset`, or 0 if the file has no more. At most
  // `remaining` bytes are left from there. Throws a Fault for a record that needs more, for other
  // damage, and for a file of another format.
  virtual uint64_t record_size(Lookahead& bytes, uint64_t offset, uint64_t remaining) const = 0;

  // Whether find_record() works. If so, several threads can scan or read one file at once.
  virtual bool can_find_records() const { return false; }
  // Whether find_record() at least finds a place from which record_size() soon leads to true
  // records, in bytes that start at a multiple of 4096. That is enough for a scan.
  virtual bool can_guess_records() const { return can_find_records(); }
  // Searches bytes from the middle of a file for the likely start of a record of at most `longest`
  // bytes. If there is none, it returns the first place with fewer than framing_bytes() after it.
  virtual size_t find_record(Bytes bytes, uint64_t /*longest*/) const { return bytes.size(); }

  // Starts at `offset`, which is 0, or the start or end of an undamaged record. From there it finds
  // the same records as from the start. Null for a format that cannot be salvaged.
  virtual std::unique_ptr<Salvager> salvage(const RecordFile& /*file*/, uint64_t /*offset*/,
                                            const Poll& /*poll*/,
                                            const ReadAhead& /*read_ahead*/) const {
    return nullptr;
  }
};

// The Fault for a record that needs more bytes than its file has left.
inline Fault cut_short(uint64_t needed, uint64_t remaining, std::string_view cure) {
  return Fault(concat("the file is cut short: the record needs ", needed,
                      " bytes, but no more than ", remaining, " remain; ", cure));
}

// The one instance of a container class. It is never destroyed, since workers may run at exit.
template <typename Format>
const Container& container_instance() {
  static const auto* const instance = new Format();
  return *instance;
}

// Registers a container under the `kind` that a plan's source gives.
using ContainerKind = Registration<const Container& (*)()>;

}  // namespace fastread
