#include "formats/array_record/decompress.h"

#include <brotli/decode.h>
#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <new>

#include "base/error.h"

namespace fastread::riegeli {
namespace {

constexpr size_t kCompressedReadBytes = 32 * kKiB;
// Snappy's densest element takes 3 bytes and gives 64.
constexpr uint64_t kBestSnappyRatio = 22;
// zstd's own default limit. A chunk of up to this size needs no window, since it can be held whole.
constexpr int kLargestWindowLog = 27;

using ZstdContext = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;
using BrotliContext = std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)>;

ZstdContext zstd_context() {
  ZstdContext context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context;
}

BrotliContext brotli_context() {
  BrotliContext context(BrotliDecoderCreateInstance(nullptr, nullptr, nullptr),
                        BrotliDecoderDestroyInstance);
  if (!context) throw std::bad_alloc();
  // The writer's window_log goes up to 30. The window grows only as the output does.
  BrotliDecoderSetParameter(context.get(), BROTLI_DECODER_PARAM_LARGE_WINDOW, 1);
  return context;
}

// How far one call of a decompressor got.
struct Step {
  size_t consumed = 0;
  size_t produced = 0;
  enum : uint8_t { kMore, kDone, kFailed } status = kMore;
};

Step brotli_step(BrotliDecoderState* state, Bytes input, MutableBytes out) {
  size_t input_left = input.size();
  size_t out_left = out.size();
  const uint8_t* from = input.data();
  uint8_t* to = out.data();
  const BrotliDecoderResult result =
      BrotliDecoderDecompressStream(state, &input_left, &from, &out_left, &to, nullptr);
  if (const BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(state);
      code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
      code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES)
    throw std::bad_alloc();
  return {input.size() - input_left, out.size() - out_left,
          result == BROTLI_DECODER_RESULT_ERROR     ? Step::kFailed
          : result == BROTLI_DECODER_RESULT_SUCCESS ? Step::kDone
                                                    : Step::kMore};
}

Step zstd_step(ZSTD_DCtx* context, Bytes input, MutableBytes out) {
  ZSTD_inBuffer from{input.data(), input.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  const size_t result = ZSTD_decompressStream(context, &to, &from);
  if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
    throw Fault(
        "the chunk needs a Zstandard window of over 128 MiB; write the file again with "
        "window_log:27 or less");
  }
  return {from.pos, to.pos, ZSTD_isError(result) != 0 ? Step::kFailed : Step::kMore};
}

// The writer asks for the window of its options, however small the chunk is.
bool asks_for_large_window(ReadWindow& frame) {
  constexpr size_t kDescriptor = 4;
  constexpr uint8_t kHasNoWindow = 0x20;
  while (frame.bytes().size() < kDescriptor + 2) {
    if (frame.read_more(kCompressedReadBytes) == 0) return false;
  }
  const Bytes header = frame.bytes();
  return (header[kDescriptor] & kHasNoWindow) == 0 &&
         header[kDescriptor + 1] > (kLargestWindowLog - 10) << 3;
}

Step copy_step(Bytes input, MutableBytes out) {
  const size_t size = read_bytes(input, out);
  return {size, size};
}

// `step(input, out)` returns a Step.
template <typename TakeStep>
class SteppedStream final : public ByteStream {
 public:
  SteppedStream(ReadWindow input, TakeStep step)
      : input_(std::move(input)), step_(std::move(step)) {}

  size_t read(MutableBytes out) override {
    while (!ended_) {
      const Step step = step_(input_.bytes(), out);
      input_.drop(step.consumed);
      ended_ = step.status != Step::kMore;
      if (step.produced != 0) return step.produced;
      if (step.consumed == 0 && !ended_) ended_ = input_.read_more(kCompressedReadBytes) == 0;
    }
    return 0;
  }

 private:
  ReadWindow input_;
  TakeStep step_;
  bool ended_ = false;
};

template <typename TakeStep>
std::unique_ptr<ByteStream> stepped(ReadWindow input, TakeStep step) {
  return std::make_unique<SteppedStream<TakeStep>>(std::move(input), std::move(step));
}

// Decompresses everything at once.
class WholeStream final : public ByteStream {
 public:
  WholeStream(Codec codec, ReadWindow input, uint64_t size) {
    while (input.read_more(input.capacity()) != 0) {
    }
    if (codec == Codec::kSnappy && size / kBestSnappyRatio > input.bytes().size()) return;
    memory_ = Memory(size + 1);
    if (decompress(codec, input.bytes(), memory_.bytes().first(size)))
      rest_ = memory_.bytes().first(size);
  }

  size_t read(MutableBytes out) override { return read_bytes(rest_, out); }

 private:
  Memory memory_;
  Bytes rest_;
};

}  // namespace

bool decompress(Codec codec, Bytes input, MutableBytes out) {
  switch (codec) {
    case Codec::kNone:
      return input.size() == out.size() && read_bytes(input, out) == out.size();
    case Codec::kZstd: {
      thread_local const ZstdContext context = zstd_context();
      return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), input.data(),
                                 input.size()) == out.size();
    }
    case Codec::kBrotli: {
      const Step step = brotli_step(brotli_context().get(), input, out);
      return step.status == Step::kDone && step.produced == out.size();
    }
    case Codec::kSnappy: {
      const std::string_view text = as_text(input);
      size_t size = 0;
      return snappy::GetUncompressedLength(text.data(), text.size(), &size) && size == out.size() &&
             snappy::RawUncompress(text.data(), text.size(), reinterpret_cast<char*>(out.data()));
    }
  }
  return false;
}

std::unique_ptr<ByteStream> decompressing(Codec codec, ReadWindow input, uint64_t size) {
  switch (codec) {
    case Codec::kNone:
      return stepped(std::move(input), copy_step);
    case Codec::kZstd:
      if (size <= uint64_t{1} << kLargestWindowLog && asks_for_large_window(input)) break;
      return stepped(std::move(input), [context = zstd_context()](Bytes from, MutableBytes to) {
        return zstd_step(context.get(), from, to);
      });
    case Codec::kBrotli:
      return stepped(std::move(input), [context = brotli_context()](Bytes from, MutableBytes to) {
        return brotli_step(context.get(), from, to);
      });
    case Codec::kSnappy:
      break;
  }
  return std::make_unique<WholeStream>(codec, std::move(input), size);
}

}  // namespace fastread::riegeli
