find_package(GTest REQUIRED)

# tenon_add_test(<name> SOURCES <file>... LIBRARIES <target>...)
#
# One program per layer, unoptimised: GoogleTest takes longer to optimise than the tests take to run.
function(tenon_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS offline)
endfunction()

# Sources that only projects outside this one build. Listing them here gives clang-tidy their flags.
file(GLOB outside_sources CONFIGURE_DEPENDS ../templates/*/*.cc ../examples/*/*.c ../examples/*/*.cc
     system/*/application/*.c)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  list(FILTER outside_sources EXCLUDE REGEX onnxruntime_provider)
endif()
add_library(outside_sources OBJECT EXCLUDE_FROM_ALL ${outside_sources})
if(ONNXRUNTIME_INCLUDE_DIR)
  target_include_directories(outside_sources SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
endif()
set_target_properties(outside_sources PROPERTIES UNITY_BUILD OFF)
target_link_libraries(outside_sources PRIVATE Tenon::sdk)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
