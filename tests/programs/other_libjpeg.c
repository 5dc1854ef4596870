// With LD_PRELOAD, makes libjpeg-turbo look like another library with its interface, as jpegli is:
// it has other messages, and nothing of libjpeg's behind the `entropy` pointer.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

// clang-format off
#include <jpeglib.h>
// clang-format on

#define REAL(function) ((__typeof__(function)*)dlsym(RTLD_NEXT, #function))

static __thread struct jpeg_entropy_decoder* hidden;

struct jpeg_error_mgr* jpeg_std_error(struct jpeg_error_mgr* errors) {
  static const char* const messages[] = {"no codes", "no messages"};
  REAL(jpeg_std_error)(errors);
  errors->jpeg_message_table = messages;
  errors->last_jpeg_message = 1;
  return errors;
}

boolean jpeg_start_decompress(j_decompress_ptr jpeg) {
  const boolean result = REAL(jpeg_start_decompress)(jpeg);
  hidden = jpeg->entropy;
  jpeg->entropy = (struct jpeg_entropy_decoder*)8;
  return result;
}

JDIMENSION jpeg_skip_scanlines(j_decompress_ptr jpeg, JDIMENSION rows) {
  jpeg->entropy = hidden;
  return REAL(jpeg_skip_scanlines)(jpeg, rows);
}
