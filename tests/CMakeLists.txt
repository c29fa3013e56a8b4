# unit/NAME/test_*.c: one cmocka program each, linked with the layer NAME, the folder's other
# files and unit/support/. fuzz/fuzz_NAME.c: a libFuzzer target, and a replay of fuzz/corpus/NAME/.

pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# An archive, so that a program takes only the helpers that it calls.
function(add_helpers library folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "/(test_[^/]*|fuzz_[^/]*|replay)\\.c$")
    add_library(${library} STATIC ${sources} ${PROJECT_BINARY_DIR}/empty.c)
    target_link_libraries(${library} PUBLIC ${ARGN})
endfunction()

add_helpers(helpers_support unit/support wqd_session PkgConfig::cmocka)
add_helpers(helpers_fuzz fuzz helpers_support)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/test_*.c)
foreach(source IN LISTS unit_tests)
    cmake_path(GET source STEM name)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME layer)
    if(NOT TARGET helpers_${layer})
        add_helpers(helpers_${layer} ${folder} helpers_support wqd_${layer})
    endif()
    add_executable(${layer}_${name} ${source})
    target_link_libraries(${layer}_${name} PRIVATE helpers_${layer})
    add_test(NAME ${layer}/${name} COMMAND ${layer}_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source IN LISTS fuzz_targets)
    cmake_path(GET source STEM program)
    string(REGEX REPLACE "^fuzz_" "" name ${program})
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE helpers_fuzz)
    if(WQD_FUZZ)
        target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(${program} PRIVATE fuzz/replay.c)
    endif()
    file(GLOB corpus CONFIGURE_DEPENDS fuzz/corpus/${name}/*)
    add_test(NAME fuzz/${name} COMMAND ${program} ${corpus})
endforeach()
