#include "image/huffman/hook.h"

#include <algorithm>

namespace fastread::huffman {
namespace {

// The first members of libjpeg's jpeg_entropy_decoder, from 6b to libjpeg-turbo 3. The header that
// declares the struct is not always installed.
struct EntropyDecoder {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
};
constexpr bool kKnownLibrary = LIBJPEG_TURBO_VERSION_NUMBER < 4'000'000;

static_assert(std::is_same_v<JBLOCK, DctBlock> && D_MAX_BLOCKS_IN_MCU == Scan::kMostBlocks);

}  // namespace

const Table* Decompressor::table(const JHUFF_TBL* given, bool dc, int number) {
  if (given == nullptr) throw IrregularScan();
  Codes codes;
  std::copy_n(&given->bits[1], codes.counts.size(), codes.counts.begin());
  std::ranges::copy(given->huffval, codes.symbols.begin());
  Table& own = tables_[2 * static_cast<size_t>(number) + (dc ? 1 : 0)];
  if (!own.set(codes, dc)) throw IrregularScan();
  return &own;
}

bool Decompressor::suits_our_decoder() {
  // A lossless image has other values of Ss and Se.
  return kKnownLibrary && entropy != nullptr && arith_code == FALSE && data_precision == 8 &&
         Ss == 0 && Se == DCTSIZE2 - 1 && jpeg_has_multiple_scans(this) == FALSE &&
         src->bytes_in_buffer <= Scan::kMostBytes;
}

CoefficientRows& Decompressor::start_rows(Bytes file, Region region, Arena& arena) {
  std::array<BlockCoding, Scan::kMostBlocks> codings{};
  const auto blocks = static_cast<size_t>(blocks_in_MCU);
  for (size_t block = 0; block < blocks; ++block) {
    const auto component = static_cast<size_t>(MCU_membership[block]);
    const int dc = cur_comp_info[component]->dc_tbl_no;
    const int ac = cur_comp_info[component]->ac_tbl_no;
    codings[block] = {table(dc_huff_tbl_ptrs[dc], true, dc), table(ac_huff_tbl_ptrs[ac], false, ac),
                      component};
  }
  const auto mcu_pixels = [&](int factor) {
    return static_cast<size_t>(num_components == 1 ? 1 : factor) * DCTSIZE * scale_num /
           scale_denom;
  };
  const size_t first_column = region.left / mcu_pixels(max_h_samp_factor);
  const Window window{MCUs_per_row,
                      MCU_rows_in_scan,
                      first_column,
                      ceil_div(region.right, mcu_pixels(max_h_samp_factor)) - first_column,
                      region.top / mcu_pixels(max_v_samp_factor),
                      ceil_div(region.bottom, mcu_pixels(max_v_samp_factor))};
  rows_.start(file, {src->next_input_byte, src->bytes_in_buffer}, std::span(codings).first(blocks),
              restart_interval, window, arena);
  return rows_;
}

void Decompressor::replace_entropy_decoder() {
  row_ = column_ = 0;
  row_blocks_ = nullptr;
  reinterpret_cast<EntropyDecoder*>(entropy)->decode_mcu = decode_mcu;
}

boolean Decompressor::decode_mcu(j_decompress_ptr jpeg, JBLOCKROW* blocks) {
  auto& self = static_cast<Decompressor&>(*jpeg);
  const Window& window = self.rows_.window();
  const size_t column = self.column_ - window.first_column;
  if (blocks != nullptr && column < window.columns) {
    if (self.row_blocks_ == nullptr) self.row_blocks_ = self.rows_.row(self.row_);
    const auto count = static_cast<size_t>(self.blocks_in_MCU);
    for (size_t block = 0; block < count; ++block)
      std::memcpy(blocks[block], self.row_blocks_[column * count + block], sizeof(DctBlock));
  }
  if (++self.column_ == window.image_columns) {
    self.column_ = 0;
    ++self.row_;
    self.row_blocks_ = nullptr;
  }
  return TRUE;
}

}  // namespace fastread::huffman
