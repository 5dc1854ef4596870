// Streaming an ArrayRecord file and reading it through its footer must agree, with and without
// salvage.
//
// The fuzzer cannot guess a hash, and the smallest file has 128 KiB. So an input describes a file
// in varints: its options, and then each chunk's type, count, payload size, zeros at its end, size
// and data. tests/cpp/samples.py writes the seeds.
#include "formats/array_record/hash.h"
#include "formats/array_record/layout.h"
#include "formats/indexer.h"
#include "formats/record_stream.h"
#include "kernels/kernels.h"
#include "source/chunk_reader.h"
#include "support.h"

namespace fastread {
namespace {

using riegeli::ChunkHeader;
using riegeli::kBlockBytes;

constexpr uint64_t kMostZeros = 300 * kKiB;
constexpr uint64_t kMostFileBytes = kMiB;
constexpr uint64_t kMostRecordsRead = 200;

uint64_t take(Bytes& input) {
  uint64_t value = 0;
  const uint8_t* rest = read_varint(input.data(), input.data() + input.size(), value);
  input = input.last(rest != nullptr ? static_cast<size_t>(input.data() + input.size() - rest) : 0);
  return value;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// A message with these numbers in fields 1, 2 and so on.
std::string message(std::initializer_list<uint64_t> numbers) {
  std::string bytes;
  for (uint64_t tag = 0; const uint64_t number : numbers)
    bytes += varint(tag += 8) + varint(number);
  return bytes;
}

// The words, after their hash.
std::string hashed(std::initializer_list<uint64_t> words) {
  std::string bytes(8, '\0');
  bytes.append(reinterpret_cast<const char*>(words.begin()), 8 * words.size());
  store(reinterpret_cast<uint8_t*>(bytes.data()), riegeli::hash_of(as_bytes(bytes).subspan(8)));
  return bytes;
}

struct Forge {
  std::string file;

  uint64_t add(uint8_t type, uint64_t records, uint64_t payload_bytes, const std::string& data) {
    const ChunkHeader header{file.size(), data.size(), 0, type, std::min(records, kMostZeros)};
    const std::string bytes = hashed({data.size(), riegeli::hash_of(as_bytes(data)),
                                      records << 8 | type, payload_bytes}) +
                              data;
    for (size_t at = 0; file.size() < header.end();) {
      if (file.size() % kBlockBytes == 0)
        file += hashed({file.size() - header.offset, header.end() - file.size()});
      const size_t size =
          std::min(kBlockBytes - file.size() % kBlockBytes, header.end() - file.size());
      std::string piece = bytes.substr(std::min(at, bytes.size()), size);
      piece.resize(size);
      file += piece;
      at += size;
    }
    return header.offset;
  }

  uint64_t add_plain(const std::vector<std::string>& records) {
    std::string sizes;
    std::string payloads;
    for (const std::string& record : records) {
      sizes += varint(record.size());
      payloads += record;
    }
    return add('r', records.size(), payloads.size(),
               '\0' + varint(sizes.size()) + sizes + payloads);
  }

  void pad() { add('p', 0, 0, std::string(-(file.size() + 40) % kBlockBytes, '\0')); }
};

std::string described_file(Bytes input) {
  const bool last_is_footer = take(input) % 2 != 0;
  const uint64_t padding = take(input) % kBlockBytes;
  const uint64_t damage_at = take(input);
  const uint64_t damage_bytes = take(input);
  const uint64_t cut_bytes = take(input);

  Forge forge;
  forge.add('s', 0, 0, {});
  if (padding != 0) forge.add('p', 0, 0, std::string(padding, '\0'));
  std::vector<std::string> footer(1);
  uint64_t total = 0;
  uint64_t footer_offset = 0;
  while (!input.empty() && forge.file.size() < kMostFileBytes) {
    const auto type = static_cast<uint8_t>(take(input));
    const uint64_t records = take(input);
    const uint64_t payload_bytes = take(input);
    const uint64_t zeros = take(input) % kMostZeros;
    const uint64_t size = take(input);
    std::string data(as_text(input).substr(0, size));
    input = input.subspan(data.size());
    footer_offset = forge.add(type, records, payload_bytes, data.append(zeros, '\0'));
    footer.push_back(message({footer_offset, payload_bytes, records}));
    total += records;
  }
  const std::string counts = message({1, footer.size() - 1, total});
  footer[0] = '\n' + varint(counts.size()) + counts;
  if (!last_is_footer) footer_offset = forge.add_plain(footer);
  forge.pad();
  forge.add_plain(std::vector(3, message({footer_offset, 0x71930e704fdae05e})));
  forge.pad();

  std::string& file = forge.file;
  for (uint64_t at = damage_at; at < file.size() && at - damage_at < damage_bytes; ++at)
    file[at] ^= 1;
  return file.substr(0, file.size() - cut_bytes % file.size());
}

// A checksum of each of the first records, or nothing for one with a flaw.
using Digests = std::vector<std::optional<uint32_t>>;

std::optional<uint32_t> digest_of(Bytes record) {
  return record[0] == 0 ? std::optional(kernels().crc32c(record)) : std::nullopt;
}

std::optional<Digests> streamed(const RecordFile& file) {
  Digests digests;
  try {
    RecordStream stream(file, 0, never_interrupt);
    for (OwnedRecord record; digests.size() < kMostRecordsRead && stream.read(record);)
      digests.push_back(digest_of(record.ref().bytes()));
    while (stream.skip()) {
    }
  } catch (const DataError&) {
    return std::nullopt;
  }
  return digests;
}

std::optional<Digests> indexed(const FileSet& files) {
  Digests digests;
  try {
    const FileCuts whole;
    const RowIndex index(files, whole, index_files(files.all(), {}, never_interrupt));
    const ChunkReader reader;
    for (uint64_t row = 0; row < std::min(index.rows(), kMostRecordsRead); ++row) {
      RecordRef record;
      index.locate({&row, 1}, {&record, 1});
      // In memory of its own size, so that the sanitizer sees a write past its end.
      std::vector<uint8_t> memory;
      const Reserve reserve = [&](size_t size) {
        return (memory = std::vector<uint8_t>(size)).data();
      };
      reader.read(&index, {&record, 1}, reserve, never_interrupt);
      digests.push_back(digest_of(record.bytes()));
    }
  } catch (const DataError&) {
    return std::nullopt;
  } catch (const Fault&) {
    return std::nullopt;
  }
  return digests;
}

void check_agreement(const std::string& path, RecordOptions options) {
  options.max_record_bytes = kMiB;
  std::vector<std::unique_ptr<RecordFile>> opened(1);
  try {
    opened[0] = std::make_unique<RecordFile>(open_records(path, options, "array_records"));
  } catch (const Fault&) {
    return;  // A footer past a limit is refused at once.
  }
  const FileSet files(std::move(opened));
  const std::optional<Digests> in_order = streamed(files[0]);
  const std::optional<Digests> by_number = indexed(files);
  if (!in_order || !by_number) return;
  check(in_order->size() == by_number->size());
  // A large chunk is streamed as far as it can be decoded, so only one way may find its flaw.
  for (size_t i = 0; i < in_order->size(); ++i)
    check(!(*by_number)[i] || !(*in_order)[i] || (*in_order)[i] == (*by_number)[i]);
}

}  // namespace

void fuzz(Bytes input) {
  const std::string path = as_file(as_bytes(described_file(input)));
  DamageLog log;
  check_agreement(path, {.verify = input.size() % 2 == 0});
  check_agreement(path, {.damage = &log});
}

}  // namespace fastread
