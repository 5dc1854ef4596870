#include "formats/array_record/chunk_records.h"

#include <algorithm>

#include "formats/array_record/hash.h"
#include "io/file.h"

namespace fastread::riegeli {
namespace {

constexpr size_t kPieceBytes = 32 * kKiB;
// A remote chunk cannot be read twice. If it is larger than this, it waits in a temporary file.
constexpr uint64_t kMostRemoteBytesInMemory = 4 * kMiB;

// The data of a chunk of a local file.
class RereadData final : public ByteStream {
 public:
  RereadData(const ChunkInput& first, const ChunkHeader& header)
      : input_(first.file(), header.data_begin(), header.data_end(), first.poll()),
        header_(header),
        left_(header.data_size) {}

  size_t read(MutableBytes out) override {
    out = out.first(std::min(out.size(), left_));
    input_.read_data(header_, out);
    left_ -= out.size();
    return out.size();
  }

 private:
  ChunkInput input_;
  ChunkHeader header_;
  uint64_t left_;
};

// The data of a chunk, in a temporary file.
class SpooledData final : public ByteStream {
 public:
  void append(Bytes bytes) {
    try {
      // NOLINTNEXTLINE(modernize-make-unique): a File cannot be moved.
      if (!file_) file_ = std::unique_ptr<File>(new File(File::temporary(temporary_folder())));
      file_->write(size_, bytes);
    } catch (const Fault& fault) {
      throw Fault(concat("a large chunk of a remote file is copied to ", temporary_folder(),
                         ", which failed: ", fault.what(),
                         "; or set TMPDIR to a folder with room"));
    }
    size_ += bytes.size();
  }

  size_t read(MutableBytes out) override {
    out = out.first(std::min(out.size(), size_ - offset_));
    file_->read(offset_, out);
    offset_ += out.size();
    return out.size();
  }

 private:
  std::unique_ptr<File> file_;
  uint64_t size_ = 0;
  uint64_t offset_ = 0;
};

void move_past(ChunkInput& input, const ChunkHeader& header) {
  if (!input.move_to(header.end())) throw cut_chunk();
}

}  // namespace

bool check_chunk(ChunkInput& input, const ChunkHeader& header,
                 const std::function<void(Bytes)>& keep) {
  const std::unique_ptr<RunningHash> hash = running_hash();
  const Memory buffer(kPieceBytes);
  bool sound = input.read_data(header, {});
  for (uint64_t left = header.data_size; left != 0;) {
    const MutableBytes piece = buffer.bytes().first(std::min(left, kPieceBytes));
    sound &= input.read_data(header, piece);
    hash->append(piece.data(), piece.size());
    if (keep) keep(piece);
    left -= piece.size();
  }
  move_past(input, header);
  return sound && hash->finish() == header.data_hash;
}

void ChunkRecords::open(ChunkInput& input, const ChunkHeader& header, bool verify) {
  close();
  std::unique_ptr<ByteStream> data;
  bool sound = true;
  if (header.data_size <= kSmallChunkBytes) {
    data_.resize(header.data_size);
    sound = input.read_data(header, data_) && (!verify || hash_of(data_) == header.data_hash);
    move_past(input, header);
    if (header.payload_bytes > kSmallChunkBytes) data = std::make_unique<MemoryStream>(data_);
  } else if (input.file().seekable()) {
    sound = verify ? check_chunk(input, header) : input.move_to(header.end());
    data = std::make_unique<RereadData>(input, header);
  } else if (header.records == 1 || header.data_size <= kMostRemoteBytesInMemory) {
    data_.clear();
    sound = check_chunk(
        input, header, [&](Bytes piece) { data_.insert(data_.end(), piece.begin(), piece.end()); });
    data = std::make_unique<MemoryStream>(data_);
  } else {
    auto spool = std::make_unique<SpooledData>();
    sound = check_chunk(input, header, [&](Bytes piece) { spool->append(piece); });
    data = std::move(spool);
  }
  flaw_ = verify && !sound ? Flaw::kWrongHash : Flaw::kNone;
  if (flaw_ == Flaw::kNone) data ? open_large(std::move(data), header) : open_small(header);
  left_ = header.records;
}

void ChunkRecords::open_small(const ChunkHeader& header) {
  if (buffer_.size() <= header.payload_bytes)
    buffer_ = Memory(size_class(header.payload_bytes + 1));
  const MutableBytes out = buffer_.bytes().first(header.payload_bytes);
  const std::optional<Payloads> payloads = parse_simple_chunk(data_, header, sizes_);
  if (payloads && decompress(payloads->codec, Bytes(data_).subspan(payloads->begin), out))
    ready_ = out;
  else
    flaw_ = Flaw::kUndecodable;
}

void ChunkRecords::open_large(std::unique_ptr<ByteStream> data, const ChunkHeader& header) {
  ReadWindow window(std::move(data), kPieceBytes);
  while (window.bytes().size() < bytes_before_payloads(window.bytes()) &&
         window.read_more(kPieceBytes) != 0) {
  }
  const std::optional<Payloads> payloads = parse_simple_chunk(window.bytes(), header, sizes_);
  if (!payloads) {
    flaw_ = Flaw::kUndecodable;
    return;
  }
  window.drop(payloads->begin);
  window.shrink();
  if (buffer_.size() < kPieceBytes) buffer_ = Memory(kPieceBytes);
  payloads_ = decompressing(payloads->codec, std::move(window), header.payload_bytes);
}

void ChunkRecords::close() {
  left_ = skipped_ = 0;
  ready_ = {};
  payloads_.reset();
  if (data_.capacity() > 2 * kSmallChunkBytes) data_ = std::vector<uint8_t>();
}

bool ChunkRecords::fill(size_t size) {
  while (flaw_ == Flaw::kNone) {
    const size_t dropped = std::min(skipped_, ready_.size());
    ready_ = ready_.subspan(dropped);
    skipped_ -= dropped;
    if (skipped_ == 0 && ready_.size() >= size) return true;
    if (!ready_.empty()) std::memmove(buffer_.data(), ready_.data(), ready_.size());
    const size_t got = payloads_->read(buffer_.bytes().subspan(ready_.size()));
    ready_ = buffer_.bytes().first(ready_.size() + got);
    if (got == 0) flaw_ = Flaw::kUndecodable;
  }
  return false;
}

void ChunkRecords::pop() {
  if (flaw_ == Flaw::kNone) sizes_.pop();
  if (--left_ == 0) close();
}

Flaw ChunkRecords::read(MutableBytes out) {
  while (!out.empty() && fill(1)) out = out.subspan(read_bytes(ready_, out));
  pop();
  return flaw_;
}

void ChunkRecords::skip() {
  skipped_ += next_size();
  pop();
}

Bytes ChunkRecords::peek() {
  return next_size() <= kPieceBytes && fill(next_size()) ? ready_.first(next_size()) : Bytes();
}

}  // namespace fastread::riegeli
