// Every way of finding a tar's samples must agree, and the parser must cope with any bytes.
#include "found_records.h"
#include "kernels/kernels.h"

namespace fastread {
namespace {

constexpr size_t kBlock = 512;
constexpr uint64_t kMostSampleBytes = kMiB;
const Poll kNoPoll = never_interrupt;

// The fuzzer cannot guess a checksum, so each block with the magic of a header gets the right one.
std::string with_checksums(std::string tar) {
  for (size_t at = 0; at + kBlock <= tar.size(); at += kBlock) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    const Bytes header = as_bytes(tar).subspan(at, kBlock);
    std::snprintf(&tar[at + 148], 7, "%06o", std::accumulate(header.begin(), header.end(), 0U));
  }
  return tar;
}

// The parser checks no checksum.
std::string sample_of(const std::string& extension, Bytes content) {
  std::string tar = "a." + extension;
  tar.resize(kBlock);
  std::snprintf(&tar[124], 12, "%011zo", content.size());
  tar += as_text(content);
  tar.resize(ceil_div(tar.size(), kBlock) * kBlock);
  return tar;
}

void parse(const ValueFormat& format, Bytes record) {
  static const KeySet wanted{
      KeyTable({"__key__", "png;cls", "txt", "json/n", "json/meta", "json/meta/words",
                "json/meta/rows/n", "raw", "*.png", "mp/n", "mp/meta/words", "mp/boxes", "npz/a",
                "npz/b", "ten/1", "json/boxes"}),
      KeyTable({})};
  // In memory of its own size, so that the sanitizer sees a read past its end.
  const std::vector<uint8_t> copy(record.begin(), record.end());
  std::vector<Value> values(wanted.values.size() + 1);
  std::vector<Value> sequences(1);
  try {
    KeyListing listing;
    format.list_keys(copy, listing);
    const auto parser = format.make_parser(wanted);
    parser->parse(copy, {values, sequences});
    for (const Value value : values) value.for_each_run([](Bytes run) { kernels().crc32c(run); });
    count_values(read_as(values[wanted.values.size() - 1], ValueKind::kFloat, "json/boxes"));
  } catch (const Fault&) {
  }
}

Found read_all(const RecordFile& file, bool map) {
  return stream_records(file, map, [&](const RecordRef& record) {
    if (map) parse(file.container().values(), record.bytes());
    return file.container().payload(record.bytes(), record.offset).has_value();
  });
}

// Salvage finds only whole samples, and the same ones from any of them on. Where it sees no damage,
// it finds those of a plain read.
void check_salvage(const std::string& path, const Found& plain) {
  DamageLog damage;
  const RecordFile file = open_records(path, {kMostSampleBytes, &damage}, "webdataset");
  const Found found = read_all(file, false);
  check(found.sound == found.offsets.size());
  if (found.error) return;  // The compressor needs more memory than is allowed.
  check(!damage.all().empty() || found == plain);
  check_index(file, found, 0);
  for (size_t i = 0; file.seekable() && i + 1 < found.offsets.size(); ++i) {
    const auto rest = file.framed()->salvage(file, found.offsets[i] + found.sizes[i], kNoPoll, {});
    check(rest->next().size() == found.sizes[i + 1] && rest->offset() == found.offsets[i + 1]);
  }
}

}  // namespace

void fuzz(Bytes input) {
  // A sparse member of a few bytes may claim all that these limits allow.
  setenv("FASTREAD_MAX_RECORD_BYTES", "1048576", 0);
  setenv("FASTREAD_MAX_DICTIONARY_BYTES", "8388608", 0);
  const std::string path = as_file(as_bytes(with_checksums(std::string(as_text(input)))));
  const RecordFile file = open_records(path, {kMostSampleBytes}, "webdataset");
  const Found found = read_all(file, false);
  check(found.sound == found.offsets.size() && read_all(file, true) == found);
  check_index(file, found, kBlock);
  // A mapped file can change after its headers were checked.
  file.container().payload(input, 0);
  parse(file.container().values(), input);
  for (const char* extension : {"json", "mp", "npz", "ten"})
    parse(file.container().values(), as_bytes(sample_of(extension, input)));
  check_salvage(path, found);
}

}  // namespace fastread
