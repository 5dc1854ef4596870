#include "formats/array_record/file_reader.h"

#include <utility>

#include "base/hash.h"

namespace fastread::riegeli {
namespace {

constexpr std::string_view kSalvagedCure = "copy or write the file again";

uint64_t digest_with(uint64_t digest, const ChunkEntry& chunk) {
  return derive(derive(derive(digest, chunk.offset), chunk.records), chunk.payload_bytes);
}

}  // namespace

FileReader::FileReader(const RecordFile& file, uint64_t offset, uint64_t first_record,
                       const Poll& poll, const ReadAhead& read_ahead)
    : file_(file),
      verify_(file.options().verify),
      from_start_(offset == 0),
      records_end_(file.chunk_summary() ? file.chunk_summary()->footer_offset : 0),
      input_(file, offset, UINT64_MAX, poll, read_ahead),
      header_{.offset = offset},
      records_seen_(first_record) {}

std::optional<uint64_t> FileReader::next_size() {
  while (!deferred_ && records_.left() == 0) {
    if (ended_ || !advance()) return std::nullopt;
  }
  return deferred_ ? header_.payload_bytes : records_.next_size();
}

Flaw FileReader::read(MutableBytes payload) {
  if (std::exchange(deferred_, false)) records_.open(input_, header_, verify_);
  return records_.read(payload);
}

void FileReader::skip() {
  if (!std::exchange(deferred_, false)) return records_.skip();
  if (!input_.move_to(header_.end())) throw cut_chunk();
}

bool FileReader::advance() {
  header_ = {.offset = input_.offset()};
  if (header_.offset != 0 && input_.at_end()) {
    if (expecting_ != Expecting::kEnd || header_.offset % kBlockBytes != 0) lose(no_footer());
    ended_ = true;
  } else {
    bool has_header = false;
    try {
      header_ = input_.header();
      has_header = true;
      take_chunk();
    } catch (const BrokenFile& fault) {
      lose(fault);
      records_.close();
      has_header ? void(input_.move_to(header_.end())) : input_.find_next_chunk();
      ended_ = input_.at_end();
    }
  }
  if (ended_) report_loss(input_.offset());
  return !ended_;
}

void FileReader::take_chunk() {
  if (header_.records == 0) {
    if (!check_chunk(input_, header_) && verify_)
      throw BrokenFile("a chunk with no records does not match its hash, so the file is damaged");
    return report_loss(header_.offset);
  }
  header_.expect_readable();
  if (header_.records == 1 && file_.salvaged()) {
    try {
      file_.expect_allowed(header_.entry().unpacked_bytes());
    } catch (const Fault& fault) {
      throw BrokenFile(fault);
    }
  }
  deferred_ = header_.records == 1 && header_.payload_bytes > ChunkRecords::kSmallChunkBytes &&
              !file_.salvaged();
  if (!deferred_) {
    records_.open(input_, header_, verify_);
    if (records_.flaw() == Flaw::kWrongHash && file_.salvaged())
      throw BrokenFile("the chunk does not match its hash, so it is damaged");
    report_loss(header_.offset);
    if (header_.offset >= records_end_ && take_ending()) return;
  }
  if (std::exchange(expecting_, Expecting::kRecords) != Expecting::kRecords) {
    lose(BrokenFile("records follow the file's footer, as they do if files are joined end to end"));
    report_loss(header_.offset);
  }
  records_seen_ += header_.records;
  chunks_digest_ = digest_with(chunks_digest_, header_.entry());
}

bool FileReader::take_ending() {
  if (const std::optional<uint64_t> footer = as_postscript(records_, header_)) {
    const bool agrees = expecting_ == Expecting::kPostscript && *footer == footer_offset_;
    expecting_ = Expecting::kEnd;
    if (!agrees && !met_damage_) throw damaged_footer();
  } else if (const std::optional<FooterCounts> counts = as_footer(records_, header_)) {
    expecting_ = Expecting::kPostscript;
    footer_offset_ = header_.offset;
    if (!met_damage_) compare_with_footer(*counts);
  } else {
    if (records_.flaw() == Flaw::kNone || (records_end_ == 0 && expecting_ == Expecting::kRecords))
      return false;
    throw damaged_footer();
  }
  records_.close();
  return true;
}

void FileReader::compare_with_footer(FooterCounts counts) {
  // Salvage may have left out records before the place where this reader started.
  if (!from_start_ && file_.salvaged()) return;
  if (counts.records != records_seen_) throw wrong_footer();
  if (!from_start_) return;
  uint64_t digest = 0;
  read_entries(records_, header_, counts,
               [&](const ChunkEntry& chunk) { digest = digest_with(digest, chunk); });
  if (digest != chunks_digest_) throw wrong_footer();
}

void FileReader::lose(const BrokenFile& fault) {
  if (!file_.salvaged()) throw Fault(fault.what());
  met_damage_ = true;
  if (lost_) return;
  std::string problem = fault.what();
  if (problem.ends_with(kDamageCure))
    problem.replace(problem.size() - kDamageCure.size(), kDamageCure.size(), kSalvagedCure);
  lost_ = Damage{header_.offset, 0, std::move(problem)};
}

void FileReader::report_loss(uint64_t end) {
  if (!lost_) return;
  lost_->size = end - lost_->offset;
  file_.options().damage->add(file_.path(), file_.name(), *lost_);
  lost_.reset();
}

}  // namespace fastread::riegeli
