#include "source/record_copy.h"

#include <atomic>

#include "base/machine.h"

namespace fastread {

RecordCopy::RecordCopy(const RecordSource& source, std::vector<uint64_t> rows, const Poll& poll)
    : index_(source.counts(poll)), rows_(std::move(rows)), entries_(rows_.size()) {
  constexpr size_t kWriteBytes = kMiB;
  const FileSet& files = source.files(poll);
  const std::string folder = temporary_folder();
  const auto slot_of = [&](uint64_t row) {
    return static_cast<size_t>(std::ranges::lower_bound(rows_, row) - rows_.begin());
  };
  try {
    File copy = File::temporary(folder);
    std::atomic<uint64_t> size{0};
    parallel_for(files.size(), usable_cpus(), poll, [&](size_t file, const Poll& task_poll) {
      RecordStream stream(files[file], file, task_poll);
      const size_t end = slot_of(index_.first_rows()[file + 1]);
      for (size_t slot = slot_of(index_.first_rows()[file]); slot < end;) {
        const size_t first = slot;
        std::string run;
        for (; slot < end && run.size() < kWriteBytes; ++slot) {
          const OwnedRecord record = source.read_row(stream, rows_[slot], task_poll);
          entries_[slot] = {run.size(), record.ref().size, record.ref().offset};
          run += as_text(record.ref().bytes());
        }
        const uint64_t at = size.fetch_add(run.size());
        copy.write(at, as_bytes(run));
        for (size_t i = first; i < slot; ++i) entries_[i].at += at;
      }
    });
    copy.restamp();
    mapping_ = std::make_unique<Mapping>(copy);
    if (mapping_->bytes().size() != size) throw Fault("cannot map the file");
  } catch (const Fault& fault) {
    throw DataError({folder},
                    concat("random access to compressed or remote records copies them here, which "
                           "failed: ",
                           fault.what(), "; or set TMPDIR to a folder with room"));
  }
}

RecordRef RecordCopy::locate(uint64_t row) const {
  const Entry& entry =
      entries_[static_cast<size_t>(std::ranges::lower_bound(rows_, row) - rows_.begin())];
  RecordRef record = index_.find(row);
  record.data = &mapping_->bytes()[entry.at];
  record.size = entry.size;
  record.offset = entry.offset;
  return record;
}

}  // namespace fastread
