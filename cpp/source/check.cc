#include "source/check.h"

#include "base/machine.h"

namespace fastread {
namespace {

// Threads that wait for slow storage need no core.
constexpr size_t kLeastFilesCheckedAtOnce = 8;

CheckResult check_file(const RecordSource& source, size_t number, std::atomic<uint64_t>& bytes_read,
                       const Poll& poll) {
  const RecordFile& file = source.files(poll)[number];
  CheckResult result;
  uint64_t unreported = 0;
  try {
    RecordStream stream(file, number, poll);
    for (;;) {
      OwnedRecord record;
      if (!stream.read(record)) break;
      try {
        file.container().verify(record.ref().bytes(), {});
        ++result.sound_records;
      } catch (const Fault& fault) {
        result.faults.push_back(fault.at(file.place(record.ref().offset, record.ref().number)));
      }
      unreported += record.ref().size;
      if (unreported < kMiB) continue;
      bytes_read += std::exchange(unreported, 0);
      poll();
    }
    file.storage().expect_unchanged();
    source.expect_count(number, result.sound_records + result.faults.size());
  } catch (const DataError& damage) {
    result.faults.push_back(damage);
  } catch (const Fault& changed) {
    result.faults.push_back(changed.at({file.name()}));
  }
  bytes_read += unreported;
  return result;
}

}  // namespace

CheckResult check_records(const RecordSource& source, std::atomic<uint64_t>& bytes_read,
                          const Poll& poll) {
  const FileSet& files = source.files(poll);
  std::vector<CheckResult> results(files.size());
  const size_t threads =
      std::min(std::max(usable_cpus(), kLeastFilesCheckedAtOnce), files.most_streams());
  parallel_for(files.size(), threads, poll, [&](size_t file, const Poll& task_poll) {
    results[file] = check_file(source, file, bytes_read, task_poll);
  });
  CheckResult all;
  for (CheckResult& own : results) {
    all.sound_records += own.sound_records;
    std::ranges::move(own.faults, std::back_inserter(all.faults));
  }
  return all;
}

}  // namespace fastread
