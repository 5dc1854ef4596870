// Every way of finding a file's records must agree, and salvage must account for every byte.
#include "found_records.h"
#include "frames.h"

namespace fastread {
namespace {

Found read_all(const RecordFile& file, bool map) {
  return stream_records(
      file, map, [](const RecordRef& record) { return payload_matches_checksum(record.bytes()); });
}

void check_salvage(const std::string& path, const Found& strict) {
  DamageLog log;
  const RecordFile file = open_records(path, {.damage = &log});
  const Found found = read_all(file, false);
  check(!found.error && found.sound == found.offsets.size());
  check_index(file, found, 1);
  check(found.sound >= strict.sound &&
        std::ranges::equal(std::span(found.offsets).first(strict.sound),
                           std::span(strict.offsets).first(strict.sound)));
  check(log.all().empty() == (!strict.error && strict.sound == strict.offsets.size()));
  if (file.compressed()) return;
  std::map<uint64_t, uint64_t> spans;
  for (size_t i = 0; i < found.sound; ++i) spans[found.offsets[i]] = found.sizes[i];
  for (const auto& [name, damage] : log.all())
    check(spans.emplace(damage.offset, *damage.size).second);
  uint64_t at = 0;
  for (const auto& [offset, size] : spans) check(std::exchange(at, offset + size) == offset);
  check(at == file.stored_bytes());
}

}  // namespace

void fuzz(Bytes input) {
  // Salvage uses zlib, and ISA-L lets some ill-formed sets of codes pass.
  [[maybe_unused]] static const int once = setenv("FASTREAD_INFLATE", "zlib", 0);
  // The fuzzer cannot guess a checksum, so it may ask for that of any length.
  std::string contents(as_text(input));
  for (size_t at = 8; (at = contents.find("CRC!", at)) != std::string::npos; at += 4)
    contents.replace(at, 4, make_frame(as_bytes(contents.substr(at - 8, 8))), kHeaderSize + 8, 4);
  const std::string path = as_file(as_bytes(contents));
  const RecordFile file = open_records(path);
  const Found found = read_all(file, false);
  check(read_all(file, true) == found);
  check_index(file, found, 16 + input.size() / (1 + input.size() % 5));
  check_salvage(path, found);
}

}  // namespace fastread
