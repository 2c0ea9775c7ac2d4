cmake_minimum_required(VERSION 3.28)
project(biopsy VERSION 0.1.0 LANGUAGES C CXX)

option(BIOPSY_TESTS "Build the unit tests" ON)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Options are built with designated initialisers that leave defaults out.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# For the loops over whole tensors. Neither changes what a NaN or an infinity does, and no OpenMP library is linked.
add_compile_options(-fopenmp-simd -fno-trapping-math)

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(flatbuffers CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

# The executable carries its Python workers, templates and schemas, so it needs no files beside it.
set(generated "${PROJECT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${generated}/tflite.bfbs"
  COMMAND flatbuffers::flatc --binary --schema --no-warnings -o "${generated}" "${PROJECT_SOURCE_DIR}/schemas/tflite.fbs"
  DEPENDS schemas/tflite.fbs)
add_custom_command(
  OUTPUT "${generated}/mindir.pb.cc" "${generated}/mindir.pb.h"
  COMMAND protobuf::protoc "--proto_path=${PROJECT_SOURCE_DIR}/schemas" "--cpp_out=${generated}" mindir.proto
  DEPENDS schemas/mindir.proto)
file(GLOB resources CONFIGURE_DEPENDS python/biopsy/workers/[a-z]*.py src/report/templates/*
     src/find/stock/innocent_* src/find/stock/probe.*)
file(GLOB_RECURSE packages CONFIGURE_DEPENDS python/biopsy/workers/spec/*.py python/biopsy/capturing/*.py)
list(APPEND resources ${packages} "${generated}/tflite.bfbs")
list(JOIN resources "|" resource_list)
add_custom_command(
  OUTPUT "${generated}/resources.cpp"
  COMMAND "${CMAKE_COMMAND}" "-DINPUTS=${resource_list}" "-DOUTPUT=${generated}/resources.cpp" -P
          "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${resources} cmake/embed.cmake
  VERBATIM)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(REMOVE_ITEM library_sources ${cli_sources})

add_library(biopsy STATIC ${library_sources} "${generated}/resources.cpp")
add_library(biopsy::biopsy ALIAS biopsy)
target_compile_features(biopsy PUBLIC cxx_std_20)
target_include_directories(biopsy PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/src>"
                                         $<INSTALL_INTERFACE:include>)
target_link_libraries(
  biopsy PUBLIC fmt::fmt nlohmann_json::nlohmann_json ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf
                flatbuffers::flatbuffers re2::re2 "${ZIP_LIBRARY}" "${XXHASH_LIBRARY}" Iconv::Iconv
                Threads::Threads ZLIB::ZLIB)
set_source_files_properties(src/base/version.cpp PROPERTIES COMPILE_DEFINITIONS BIOPSY_VERSION="${PROJECT_VERSION}")
# The weight generator must be vectorised, and must give the same bytes with and without fused multiply-add.
set_source_files_properties(src/graph/generate.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
# Generated code is not held to our warnings.
target_sources(biopsy PRIVATE "${generated}/mindir.pb.cc")
target_include_directories(biopsy SYSTEM PRIVATE "${generated}")
set_source_files_properties("${generated}/mindir.pb.cc" PROPERTIES COMPILE_OPTIONS -w)

# Every source needs most of these, and parsing them takes longer than the rest of a typical file.
target_precompile_headers(
  biopsy PRIVATE <algorithm> <any> <filesystem> <functional> <map> <memory> <optional> <ranges> <set> <stop_token>
                 <thread> <unordered_map> <unordered_set> <variant> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
set_source_files_properties(src/graph/generate.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

add_executable(biopsy_cli ${cli_sources})
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(biopsy_cli REUSE_FROM biopsy)
endif()
# To leave room for another run path, CMake would add empty entries, which mean the working directory.
set_target_properties(biopsy_cli PROPERTIES OUTPUT_NAME biopsy INSTALL_RPATH "$ORIGIN/../lib" BUILD_WITH_INSTALL_RPATH ON)
# Protobuf names ninety libraries, and loading them takes longer than many a command.
target_link_options(biopsy_cli PRIVATE LINKER:--as-needed)
target_link_libraries(biopsy_cli PRIVATE biopsy CLI11::CLI11)

install(TARGETS biopsy EXPORT biopsyTargets ARCHIVE DESTINATION lib)
install(DIRECTORY include/biopsy DESTINATION include)
install(EXPORT biopsyTargets NAMESPACE biopsy:: DESTINATION lib/cmake/biopsy)
install(FILES cmake/biopsyConfig.cmake DESTINATION lib/cmake/biopsy)
# The executable comes with every library that is not the system's, so it runs without the environment.
install(TARGETS biopsy_cli RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin COMPONENT executable)
install(RUNTIME_DEPENDENCY_SET libraries POST_EXCLUDE_REGEXES "^(/usr)?/lib(64)?/" DESTINATION lib COMPONENT executable)

if(BIOPSY_TESTS)
  add_executable(library_example EXCLUDE_FROM_ALL examples/library/count_operators.cpp)
  target_link_libraries(library_example PRIVATE biopsy::biopsy)
  add_executable(library_call EXCLUDE_FROM_ALL bench/library_call.cpp)
  target_link_libraries(library_call PRIVATE biopsy::biopsy)
  target_link_options(library_call PRIVATE LINKER:--as-needed)
  find_package(GTest CONFIG REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${test_sources})
  target_link_libraries(unit_tests PRIVATE biopsy GTest::gtest_main GTest::gmock)
  target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <filesystem> <fmt/format.h> <nlohmann/json.hpp>)
  # Links only with Clang; `make fuzz` sets that up.
  file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.cpp)
  add_executable(fuzz EXCLUDE_FROM_ALL ${fuzz_sources})
  target_link_libraries(fuzz PRIVATE biopsy)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

# With CMAKE_UNITY_BUILD, each folder is compiled as one file. That suits a build from nothing, which is mostly headers.
foreach(source IN LISTS library_sources cli_sources test_sources fuzz_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
endforeach()
set_target_properties(biopsy biopsy_cli PROPERTIES UNITY_BUILD_MODE GROUP)
if(BIOPSY_TESTS)
  set_target_properties(unit_tests fuzz PROPERTIES UNITY_BUILD_MODE GROUP)
endif()
