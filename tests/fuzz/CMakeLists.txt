target_compile_options(fastread PRIVATE -fsanitize=fuzzer-no-link)

add_library(fuzz_support OBJECT support.cc ../cpp/allocation.cc)
target_link_libraries(fuzz_support PUBLIC fastread ZLIB::ZLIB)
target_include_directories(fuzz_support PUBLIC ../cpp)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
