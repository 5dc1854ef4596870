cmake_minimum_required(VERSION 3.20)
project(fastread LANGUAGES CXX)

option(FASTREAD_WERROR "Treat compiler warnings as errors" OFF)
option(FASTREAD_ALL_FORMATS "Fail unless WebP, GIF, JSON and URLs can be built" OFF)
option(FASTREAD_TESTS "Add the C++ tests; outside pip, in place of the Python package" OFF)
option(FASTREAD_FUZZ "With the tests, build the libFuzzer targets, which need Clang" OFF)
set(FASTREAD_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as thread")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "fastread runs on Linux only")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wsign-conversion -Wnon-virtual-dtor
                    -ffp-contract=off -fno-semantic-interposition $<$<BOOL:${FASTREAD_WERROR}>:-Werror>)
# GCC takes the sources of a unity build for headers, in which private types would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(FASTREAD_SANITIZE)
  add_compile_options(-fsanitize=${FASTREAD_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${FASTREAD_SANITIZE})
endif()
if(FASTREAD_SANITIZE MATCHES "address")
  add_compile_definitions(FASTREAD_CHECKS_ADDRESSES _GLIBCXX_ASSERTIONS)
endif()

find_package(Threads REQUIRED)
find_package(ZLIB)
find_package(JPEG)
find_package(PNG)
if(NOT (ZLIB_FOUND AND JPEG_FOUND AND PNG_FOUND))
  message(FATAL_ERROR "fastread needs the headers of zlib, libjpeg-turbo and libpng: install "
          "zlib1g-dev libjpeg-dev libpng-dev, or zlib-devel libjpeg-turbo-devel libpng-devel")
endif()

# IJG's libjpeg cannot decode a region. jpegli can, behind libjpeg-turbo's headers, but more slowly.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${JPEG_INCLUDE_DIRS})
check_cxx_symbol_exists(LIBJPEG_TURBO_VERSION_NUMBER "cstdio;jpeglib.h" JPEG_HEADERS_ARE_TURBO)
if(NOT JPEG_HEADERS_ARE_TURBO)
  unset(JPEG_HEADERS_ARE_TURBO CACHE)
  message(FATAL_ERROR "The libjpeg in ${JPEG_INCLUDE_DIRS} is not libjpeg-turbo: install "
          "libjpeg-turbo, and if you have both, set CMAKE_PREFIX_PATH to its folder")
endif()
get_target_property(jpeg_library JPEG::JPEG IMPORTED_LOCATION)
file(STRINGS ${jpeg_library} turbo_notice REGEX "libjpeg-turbo" LIMIT_COUNT 1)
if(NOT turbo_notice)
  message(WARNING "${jpeg_library} is not libjpeg-turbo, so JPEGs will decode more slowly, and to "
          "slightly different pixels: install libjpeg-turbo")
endif()

# The engine, which the Python module and the TensorFlow ops share.
file(GLOB_RECURSE engine_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS cpp/*.cc)
list(FILTER engine_sources EXCLUDE REGEX "^cpp/(python|tf)/")
list(FILTER engine_sources EXCLUDE REGEX "/(inflate_(isal|bzip2|xz|zstd)|webp|gif|tiff|avif|curl/.*).cc$")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  list(FILTER engine_sources EXCLUDE REGEX "(avx2|avx512|_x86)[^/]*$")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  list(FILTER engine_sources EXCLUDE REGEX "neon[^/]*$")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
  list(REMOVE_ITEM engine_sources cpp/kernels/crc32c_hardware.cc)
endif()
set(array_record_sources ${engine_sources})
list(FILTER array_record_sources INCLUDE REGEX "/array_record/")
list(FILTER array_record_sources EXCLUDE REGEX "/absent.cc$")
list(REMOVE_ITEM engine_sources ${array_record_sources})
set_source_files_properties(cpp/formats/array_record/hash_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12's own AVX-512 header trips these warnings.
  file(GLOB avx512_sources cpp/kernels/*avx512.cc)
  set_source_files_properties(${avx512_sources} PROPERTIES COMPILE_OPTIONS
                              "-Wno-maybe-uninitialized;-Wno-uninitialized")
endif()
# Loops with a square root or a choice between floats become vector code only with these. They change
# no result.
set_source_files_properties(cpp/kernels/augment_kernels.cc PROPERTIES COMPILE_OPTIONS
                            "-fno-math-errno;-fno-trapping-math")
add_library(fastread SHARED ${engine_sources})
target_include_directories(fastread PUBLIC cpp)
target_link_libraries(fastread PUBLIC Threads::Threads PRIVATE ZLIB::ZLIB JPEG::JPEG PNG::PNG)
target_link_options(fastread PRIVATE -Wl,-Bsymbolic-functions
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/cpp/exports.map)

# Builds `source` in if its header and libraries are installed, and otherwise says so at `level`.
function(optional_library name source header libraries package level)
  find_path(${name}_INCLUDE_DIR ${header})
  set(found ${${name}_INCLUDE_DIR})
  foreach(library ${libraries})
    find_library(${library}_LIBRARY ${library})
    list(APPEND found ${${library}_LIBRARY})
  endforeach()
  if(found MATCHES "NOTFOUND")
    message(${level} "Building without ${name}; to have it, install ${package}")
    return()
  endif()
  list(POP_FRONT found include_dir)
  target_sources(fastread PRIVATE ${source})
  target_compile_definitions(fastread PRIVATE FASTREAD_HAS_${name})
  target_include_directories(fastread SYSTEM PRIVATE ${include_dir})
  target_link_libraries(fastread PRIVATE ${found})
endfunction()

set(missing_format STATUS)
if(FASTREAD_ALL_FORMATS)
  set(missing_format FATAL_ERROR)
endif()
optional_library(ISAL cpp/io/inflate_isal.cc isa-l/igzip_lib.h isal libisal-dev STATUS)
optional_library(WEBP cpp/image/codecs/webp.cc webp/demux.h "webpdemux;webp" libwebp-dev ${missing_format})
optional_library(GIF cpp/image/codecs/gif.cc gif_lib.h gif libgif-dev ${missing_format})
optional_library(BZIP2 cpp/io/inflate_bzip2.cc bzlib.h bz2 libbz2-dev ${missing_format})
optional_library(XZ cpp/io/inflate_xz.cc lzma.h lzma liblzma-dev ${missing_format})
optional_library(ZSTD cpp/io/inflate_zstd.cc zstd.h zstd libzstd-dev ${missing_format})
optional_library(MSGPACK "" msgpack.hpp "" libmsgpack-cxx-dev STATUS)
optional_library(ARRAY_RECORD "${array_record_sources}" highwayhash/c_bindings.h
                 "highwayhash;zstd;brotlidec;snappy"
                 "libhighwayhash-dev libzstd-dev libbrotli-dev libsnappy-dev" STATUS)
optional_library(RAPIDJSON "" rapidjson/reader.h "" rapidjson-dev ${missing_format})
optional_library(XXHASH "" xxhash.h "" libxxhash-dev ${missing_format})
optional_library(FARMHASH "" farmhash.h farmhash libfarmhash-dev STATUS)
optional_library(AVIF cpp/image/codecs/avif.cc avif/avif.h avif libavif-dev STATUS)
# Earlier versions report errors only through handlers that the whole process shares.
find_package(TIFF 4.5 QUIET)
if(TIFF_FOUND)
  optional_library(TIFF cpp/image/codecs/tiff.cc tiffio.h tiff libtiff-dev STATUS)
else()
  message(STATUS "Building without TIFF; to have it, install libtiff-dev 4.5 or later")
endif()

# The engine is not linked to libcurl, but loads it through an empty library that is. The same goes
# for libcrypto, which signs requests to S3.
find_package(CURL 7.75 QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
if(CURL_FOUND AND OpenSSL_FOUND)
  file(GLOB curl_sources CONFIGURE_DEPENDS cpp/net/curl/*.cc)
  list(FILTER curl_sources EXCLUDE REGEX "/anchor.cc$")
  target_sources(fastread PRIVATE ${curl_sources})
  target_compile_definitions(fastread PRIVATE FASTREAD_HAS_CURL)
  target_include_directories(fastread SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
  target_link_libraries(fastread PRIVATE ${CMAKE_DL_LIBS})
  add_library(fastread_curl MODULE cpp/net/curl/anchor.cc)
  target_link_libraries(fastread_curl PRIVATE -Wl,--no-as-needed CURL::libcurl OpenSSL::Crypto)
  install(TARGETS fastread_curl LIBRARY DESTINATION fastread)
else()
  message(${missing_format}
          "Building without CURL; to read URLs, install libcurl4-openssl-dev and libssl-dev")
endif()

# Standard headers would be most of the build's time, so each folder is compiled as one unit. The
# kernels define the same names for each instruction set, and stay apart.
get_target_property(grouped fastread SOURCES)
list(FILTER grouped EXCLUDE REGEX "/kernels/")
foreach(source ${grouped})
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(folder ${folder} NAME)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_target_properties(fastread PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

if(FASTREAD_TESTS AND SKBUILD)
  add_subdirectory(tests/cpp EXCLUDE_FROM_ALL)
elseif(FASTREAD_TESTS)
  add_subdirectory(tests/cpp)
  if(FASTREAD_FUZZ)
    add_subdirectory(tests/fuzz)
  endif()
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB python_sources CONFIGURE_DEPENDS cpp/python/*.cc)
pybind11_add_module(_native NO_EXTRAS ${python_sources})
# Each file would compile most of pybind11 again.
set_target_properties(_native PROPERTIES UNITY_BUILD ON)
target_compile_definitions(_native PRIVATE FASTREAD_VERSION="${SKBUILD_PROJECT_VERSION}")
target_link_libraries(_native PRIVATE fastread)

file(GLOB tf_sources CONFIGURE_DEPENDS cpp/tf/*.cc)
add_library(fastread_tf MODULE ${tf_sources})
set_target_properties(fastread_tf PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON)
target_link_libraries(fastread_tf PRIVATE fastread ${CMAKE_DL_LIBS})

install(TARGETS fastread _native fastread_tf LIBRARY DESTINATION fastread)
