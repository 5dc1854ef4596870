#include "pack/spill_file.h"

#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace fastread {
namespace {

DataError spill_error(const Fault& fault) {
  return {{temporary_folder()},
          concat("pack decodes long documents into a file here, which failed: ", fault.what(),
                 "; or set TMPDIR to a folder with room")};
}

}  // namespace

uint64_t SpillFile::append(Bytes bytes) const {
  try {
    const File& file = file_.get([] {
      // NOLINTNEXTLINE(modernize-make-unique): a File cannot be moved.
      return std::unique_ptr<File>(new File(File::temporary(temporary_folder())));
    });
    // The descriptor's offset is a counter that all threads and forked children share.
    const off_t end = lseek(file.descriptor(), std::ssize(bytes), SEEK_CUR);
    if (end < 0) throw Fault(system_message(errno));
    const uint64_t offset = static_cast<uint64_t>(end) - bytes.size();
    file.write(offset, bytes);
    return offset;
  } catch (const Fault& fault) {
    throw spill_error(fault);
  }
}

void SpillFile::read(uint64_t offset, MutableBytes out) const {
  try {
    file_.peek()->read(offset, out);
  } catch (const Fault& fault) {
    throw spill_error(fault);
  }
}

}  // namespace fastread
