// The Container seam, for formats that compress their records in chunks and list those in a footer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "formats/container.h"

namespace fastread {

// Why the records of a chunk cannot be had, though their number is known. Each is a bad row.
enum class Flaw : uint8_t { kNone, kWrongHash, kUndecodable };

// Everything but the container sees a record of a chunk unpacked: first this many bytes, which hold
// a Flaw, and then the payload.
inline constexpr size_t kFlawBytes = 8;
inline void store_flaw(uint8_t* record, Flaw flaw) { store(record, static_cast<uint64_t>(flaw)); }

// No chunk of several records is unpacked whole if its unpacked_bytes() are more than this.
inline constexpr uint64_t kMostUnpackedBytes = 256 * kMiB;

// One chunk, as a footer lists it.
struct ChunkEntry {
  uint64_t offset = 0;
  uint64_t records = 0;
  uint64_t payload_bytes = 0;  // Of all its records, decompressed.

  uint64_t unpacked_bytes() const { return payload_bytes + kFlawBytes * records; }
};

// What opening a file learns about its chunks. Row order depends on it, so it is a function of the
// file's bytes alone.
struct ChunkSummary {
  // A record of a larger group costs too much to be read by itself.
  static constexpr uint64_t kMostRecordsInSmallGroup = 8;
  static constexpr uint64_t kMostBytesInSmallGroup = 16 * kKiB;

  // If the footer cannot be read, the three numbers that it gives are 0, and groups are guessed.
  std::optional<Fault> footer_fault;
  uint64_t records = 0;
  uint64_t footer_offset = 0;
  uint64_t fingerprint = 0;  // Tells apart files of one size, which all start and end alike.

  uint64_t grouped_bytes = 0;  // The unpacked_bytes() of all chunks of several records.
  bool has_large_groups = false;
  bool can_unpack_all = true;  // Whether every chunk is within kMostUnpackedBytes.

  void add(const ChunkEntry& chunk);
};

// Where the chunk of one record lies.
struct ChunkPlace {
  uint64_t offset = 0;
  uint64_t most_bytes = 0;  // Up to the next chunk of records.
  uint64_t first_record = 0;
  uint64_t records = 0;
};

// Reads the records of a file in order, with little memory however large the chunks are. It skips
// the damage of a salvaged file, and reports that to the file's DamageLog. For one thread at a
// time. Failures throw a Fault.
class ChunkStream {
 public:
  virtual ~ChunkStream() = default;

  // The size of the next record's payload, or nothing at the end of the file. Each of read() and
  // skip() must follow a call that gave a size.
  virtual std::optional<uint64_t> next_size() = 0;
  virtual Flaw read(MutableBytes payload) = 0;
  virtual void skip() = 0;
  // Where the chunk starts that is being read.
  virtual uint64_t offset() const = 0;
  virtual bool met_damage() const = 0;
};

// Streaming, remote reading, random access and the cache of unpacked chunks are written once
// against this interface. Failures throw a Fault.
class ChunkedContainer : public Container {
 public:
  // Gives memory of this size, or null to give up.
  using Allocate = std::function<uint8_t*(uint64_t)>;

  uint64_t framing_bytes() const final { return kFlawBytes; }
  Start examine(Bytes /*head*/) const final { return {}; }
  std::optional<Bytes> payload(Bytes record, uint64_t offset) const final;
  void verify(Bytes record, const KnownCrcs& crcs) const final;

  // Both methods read the footer, so the file's storage must have ranges. summarize() throws only
  // if the storage fails. list_chunks() gives the chunks that have records, in rising order, and
  // each has at least a byte of the file for each record.
  virtual ChunkSummary summarize(const RecordFile& file, const Poll& poll) const = 0;
  virtual void list_chunks(const RecordFile& file, const Poll& poll,
                           const std::function<void(const ChunkEntry&)>& visit) const = 0;

  // Starts at the chunk at `offset`, before which the file has `first_record` records. The file and
  // `poll` must outlive the stream.
  virtual std::unique_ptr<ChunkStream> stream(const RecordFile& file, uint64_t offset,
                                              uint64_t first_record, const Poll& poll,
                                              const ReadAhead& read_ahead) const = 0;

  // Decompresses a chunk of a seekable file, which is read from `mapped` unless that is empty. The
  // payloads go end to end into memory from one call of `allocate`, and `ends` gets where each of
  // the chunk's records ends. After a Flaw, neither holds anything.
  virtual Flaw unpack(const RecordFile& file, Bytes mapped, const ChunkPlace& chunk,
                      const Allocate& allocate, std::span<uint64_t> ends) const = 0;
};

}  // namespace fastread
