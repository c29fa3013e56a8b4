# How every C file is compiled and linked.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug" FORCE)
endif()
# Assertions stay on when optimising: a broker that stops loses less than one that goes on wrongly.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -D_FORTIFY_SOURCE=2")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE WQD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -fstack-protector-strong -fPIE)
add_link_options(-pie LINKER:--as-needed,-z,relro,-z,now)

if(WQD_WERROR)
    add_compile_options(-Werror)
endif()

if(WQD_SANITIZE)
    add_compile_options(-fsanitize=${WQD_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -U_FORTIFY_SOURCE)
    add_link_options(-fsanitize=${WQD_SANITIZE})
endif()

if(WQD_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The path of a message crosses every layer, so the product is optimised as a whole. Builds with
# tests leave that out, as each of their many programs would pay for it again.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT WQD_SANITIZE AND NOT WQD_TESTS AND NOT WQD_FUZZ)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    # That path is many small functions, which pass small structs. GCC inlines few of them unasked,
    # and its vector loads and string instructions stall on what was only just stored.
    if(CMAKE_C_COMPILER_ID STREQUAL GNU)
        add_compile_options(-fno-plt -fno-tree-vectorize -fipa-cp-clone
                            --param=max-inline-insns-auto=200 --param=inline-unit-growth=150
                            --param=early-inlining-insns=14 --param=large-stack-frame-growth=2000)
        add_link_options(--param=inline-unit-growth=150)
        if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
            add_compile_options(-mstringop-strategy=libcall)
        endif()
    endif()
endif()
