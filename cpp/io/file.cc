#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "base/machine.h"

namespace fastread {
namespace {

FileStamp stamp_of(const struct stat& status) {
  return {static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

[[noreturn]] void throw_cannot(std::string_view action, int code) {
  const std::string problem = concat("cannot ", action, " the file (", system_message(code), "); ");
  if (code == EMFILE || code == ENFILE)
    throw Fault(problem + "raise the limit on open files (ulimit -n)").fatal();
  throw Fault(problem + "check that it exists and can be read");
}

[[noreturn]] void throw_changed() {
  throw Fault(
      "the file has changed since it was first opened; finish writing it, then make the source "
      "again");
}

int open_for_reading(const std::string& path) {
  // O_NONBLOCK keeps a named pipe from hanging the call. It also makes the call fail on a file that
  // a Samba or NFS server holds a lease on, where a plain open waits for the lease to be given up.
  auto descriptor = TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (descriptor < 0 && errno == EWOULDBLOCK) {
    descriptor = TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  }
  if (descriptor < 0) throw_cannot("open", errno);
  return static_cast<int>(descriptor);
}

bool write_all(int descriptor, uint64_t offset, Bytes data) {
  while (!data.empty()) {
    const auto written = TEMP_FAILURE_RETRY(
        pwrite(descriptor, data.data(), data.size(), static_cast<off_t>(offset)));
    if (written <= 0) return false;
    offset += static_cast<uint64_t>(written);
    data = data.subspan(static_cast<size_t>(written));
  }
  return true;
}

}  // namespace

void expect_unchanged(const std::string& path, FileStamp stamp) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) throw_cannot("find", errno);
  if (stamp_of(status) != stamp) throw_changed();
}

bool file_exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

bool is_on_fuse(const std::string& path) {
  constexpr long kFuse = 0x65735546;  // FUSE_SUPER_MAGIC, which older headers lack.
  struct statfs status{};
  return statfs(path.c_str(), &status) == 0 && status.f_type == kFuse;
}

File::File(const std::string& path) : File(open_for_reading(path)) { restamp(); }

std::string temporary_folder() {
  return std::string(environment("TMPDIR").empty() ? "/var/tmp" : environment("TMPDIR"));
}

File File::temporary(const std::string& folder) {
  std::string path = folder + "/fastread-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0)
    throw Fault(concat("cannot make a file (", system_message(errno), "); check the folder"));
  unlink(path.c_str());
  return File(descriptor);
}

void File::write(uint64_t offset, Bytes data) const {
  if (!write_all(descriptor_, offset, data)) {
    throw Fault(concat("cannot write (", system_message(errno), "); make room"));
  }
}

void File::restamp() {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw_cannot("examine", errno);
  if (!S_ISREG(status.st_mode)) {
    throw Fault("this is not a regular file; save the data to a file first");
  }
  stamp_ = stamp_of(status);
}

File::File(const std::string& path, FileStamp expected) : File(path) {
  if (stamp_ != expected) throw_changed();
}

File::~File() { close(descriptor_); }

void File::read(uint64_t offset, MutableBytes out) const {
  while (!out.empty()) {
    const auto got =
        TEMP_FAILURE_RETRY(pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset)));
    if (got < 0) throw_cannot("read", errno);
    if (got == 0) throw_changed();
    offset += static_cast<uint64_t>(got);
    out = out.subspan(static_cast<size_t>(got));
  }
}

bool replace_file(const std::string& path, std::span<const Bytes> pieces) {
  return replace_file(path, [&](const WriteAt& write) {
    uint64_t size = 0;
    for (const Bytes piece : pieces) {
      if (!write(size, piece)) return false;
      size += piece.size();
    }
    return true;
  });
}

bool replace_file(const std::string& path, const std::function<bool(const WriteAt&)>& fill) {
  // mkstemp would make the file private, whatever the umask says.
  const std::string temporary = concat(path, '.', std::hex, std::random_device()());
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  bool ok = false;
  try {
    ok = fill([&](uint64_t offset, Bytes data) { return write_all(descriptor, offset, data); });
  } catch (...) {
    close(descriptor);
    unlink(temporary.c_str());
    throw;
  }
  ok = close(descriptor) == 0 && ok && std::rename(temporary.c_str(), path.c_str()) == 0;
  if (!ok) unlink(temporary.c_str());
  return ok;
}

}  // namespace fastread
