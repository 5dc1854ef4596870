find_package(GTest REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(engine_tests ${test_sources})
target_link_libraries(engine_tests PRIVATE fastread GTest::gtest_main ZLIB::ZLIB JPEG::JPEG)
if(NOT FASTREAD_SANITIZE)
  # Only the engine's speed matters here, and optimising would triple the time to compile.
  target_compile_options(engine_tests PRIVATE -O0)
endif()

target_precompile_headers(engine_tests PRIVATE <gtest/gtest.h> <filesystem> <random> <thread>)
add_dependencies(engine_tests fastread_curl)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h REQUIRED)
  target_include_directories(engine_tests SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
endif()
# The emulation passes 64-byte vectors by value, which GCC remarks on.
set_source_files_properties(avx512_emulated.cc PROPERTIES COMPILE_OPTIONS -Wno-psabi
                            SKIP_PRECOMPILE_HEADERS ON)
