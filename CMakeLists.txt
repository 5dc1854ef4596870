cmake_minimum_required(VERSION 3.20)
project(fastread LANGUAGES CXX)

option(FASTREAD_WERROR "Treat compiler warnings as errors" OFF)
option(FASTREAD_ISAL "Inflate with ISA-L where it is installed" ON)
option(FASTREAD_TESTS "Build the C++ tests in place of the Python package" OFF)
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
                    -fno-semantic-interposition $<$<BOOL:${FASTREAD_WERROR}>:-Werror>)
if(FASTREAD_SANITIZE)
  add_compile_options(-fsanitize=${FASTREAD_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${FASTREAD_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(ZLIB)
if(NOT ZLIB_FOUND)
  message(FATAL_ERROR "fastread needs zlib's headers: install zlib1g-dev or zlib-devel")
endif()

# The engine, which the Python module and the TensorFlow ops share.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS
     cpp/base/*.cc cpp/io/*.cc cpp/tfrecord/*.cc cpp/pipeline/*.cc)
list(FILTER engine_sources EXCLUDE REGEX "inflate_isal.cc$")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  list(FILTER engine_sources EXCLUDE REGEX "(avx2|avx512|_x86).cc$")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12's own AVX-512 header trips this warning.
  set_source_files_properties(cpp/base/kernels/avx512.cc PROPERTIES COMPILE_OPTIONS
                              -Wno-maybe-uninitialized)
endif()
add_library(fastread SHARED ${engine_sources})
target_include_directories(fastread PUBLIC cpp)
target_link_libraries(fastread PUBLIC Threads::Threads PRIVATE ZLIB::ZLIB)
target_link_options(fastread PRIVATE -Wl,-Bsymbolic-functions
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/cpp/exports.map)

find_path(ISAL_INCLUDE_DIR isa-l/igzip_lib.h)
find_library(ISAL_LIBRARY isal)
if(FASTREAD_ISAL AND ISAL_INCLUDE_DIR AND ISAL_LIBRARY)
  target_sources(fastread PRIVATE cpp/io/inflate_isal.cc)
  target_compile_definitions(fastread PRIVATE FASTREAD_HAS_ISAL)
  target_include_directories(fastread SYSTEM PRIVATE ${ISAL_INCLUDE_DIR})
  target_link_libraries(fastread PRIVATE ${ISAL_LIBRARY})
else()
  message(STATUS "Building without ISA-L (libisal-dev): compressed files are read with zlib")
endif()

if(FASTREAD_TESTS)
  add_subdirectory(tests/cpp)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB python_sources CONFIGURE_DEPENDS cpp/python/*.cc)
pybind11_add_module(_native NO_EXTRAS ${python_sources})
target_compile_definitions(_native PRIVATE FASTREAD_VERSION="${SKBUILD_PROJECT_VERSION}")
target_link_libraries(_native PRIVATE fastread)

file(GLOB tf_sources CONFIGURE_DEPENDS cpp/tf/*.cc)
add_library(fastread_tf MODULE ${tf_sources})
set_target_properties(fastread_tf PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(fastread_tf PRIVATE fastread ${CMAKE_DL_LIBS})

install(TARGETS fastread _native fastread_tf LIBRARY DESTINATION fastread)
