cmake_minimum_required(VERSION 3.25)
project(wqd VERSION 0.1.0 LANGUAGES C DESCRIPTION "Durable work-queue server for AMQP 0-9-1")

option(WQD_TESTS "Build the unit tests and the fuzz corpus replays (needs cmocka)" OFF)
option(WQD_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
option(WQD_WERROR "Treat compiler warnings as errors" OFF)
set(WQD_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(tools/cmake/compiler.cmake)
include(tools/cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(event REQUIRED IMPORTED_TARGET
                  libevent_core libevent_extra libevent_openssl libssl)
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(ssl REQUIRED IMPORTED_TARGET libssl)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
link_libraries(Threads::Threads m)

# Each folder is a library that may call only what is listed after it, and what those may call.
add_layer(base PkgConfig::crypto PkgConfig::jansson PkgConfig::xxhash)
add_layer(protocol wqd_base)
add_layer(storage/check wqd_storage)
add_layer(storage wqd_protocol PkgConfig::lmdb)
add_layer(server/settings wqd_protocol PkgConfig::inih)

add_layer(server/broker wqd_storage PkgConfig::pcre2)

add_layer(server/replication wqd_storage)

add_layer(server/auth wqd_broker wqd_settings)
add_layer(server/session/conversation wqd_auth)
add_layer(server/session/methods wqd_conversation)
add_layer(server/session wqd_methods)
add_layer(server/run wqd_settings PkgConfig::event)
add_layer(server/net wqd_session wqd_run PkgConfig::event)
add_layer(server/http wqd_protocol PkgConfig::event)
add_layer(server/web wqd_base)
add_layer(server/definitions wqd_auth)
add_layer(server/metrics wqd_session PkgConfig::event)
add_layer(server/api/routes wqd_api wqd_run wqd_web)
add_layer(server/api wqd_http wqd_definitions wqd_metrics)
add_layer(server wqd_net wqd_routes)
add_layer(tools/common wqd_protocol PkgConfig::curl PkgConfig::ssl unistring)
add_layer(tools/wqdump wqd_common wqd_check)
add_layer(tools/wqctl wqd_common)
add_layer(tools/wqperf wqd_common)

embed_page(wqd_web server/web)

add_program(wqd server)
add_program(wqdump tools/wqdump)
add_program(wqctl tools/wqctl)
add_program(wqperf tools/wqperf)

if(WQD_TESTS OR WQD_FUZZ)
    enable_testing()
    add_subdirectory(tests)
endif()

include(tools/cmake/package.cmake)
