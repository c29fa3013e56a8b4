# Folders as libraries, and the programs made of them.

file(CONFIGURE OUTPUT empty_main.c CONTENT "int main(void) { return 0; }\n")

# Makes the library wqd_NAME of every .c file but main.c under the folder .../NAME, leaving out
# the subfolders that were made layers before it.
#
# A program that holds all layers would link a call in any direction. So layer_NAME links the whole
# of this one against only what it may call, and a wrong-way call is an undefined symbol there.
# Link-time optimisation would drop the unused caller first, so only other builds check.
function(add_layer folder)
    cmake_path(GET folder FILENAME name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.c)
    list(FILTER sources EXCLUDE REGEX "/node_modules/|/main\\.c$")
    get_property(taken GLOBAL PROPERTY layered_sources)
    list(REMOVE_ITEM sources ${taken} "")
    set_property(GLOBAL APPEND PROPERTY layered_sources ${sources})
    add_library(wqd_${name} STATIC ${sources})
    target_link_libraries(wqd_${name} PUBLIC ${ARGN})

    if(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT WQD_FUZZ)
        add_executable(layer_${name} ${PROJECT_BINARY_DIR}/empty_main.c)
        target_link_libraries(layer_${name} PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,wqd_${name}>)
        set_target_properties(layer_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY layers)
    endif()
endfunction()

function(add_program program folder)
    cmake_path(GET folder FILENAME name)
    add_executable(${program} ${folder}/main.c)
    target_link_libraries(${program} PRIVATE wqd_${name})
endfunction()

# Adds the table that server/web/files.h declares to a library.
function(embed_page library folder)
    file(GLOB files CONFIGURE_DEPENDS ${folder}/*.html ${folder}/*.js ${folder}/*.svg
         ${folder}/styles/*.css ${folder}/lib/*.js ${folder}/ui/*.js ${folder}/actions/*.js
         ${folder}/views/*.js)
    list(FILTER files EXCLUDE REGEX "\\.config\\.js$")
    set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake)
    add_custom_command(OUTPUT page_files.c
                       COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DOUTPUT=page_files.c
                               -DFOLDER=${PROJECT_SOURCE_DIR}/${folder} -P ${script}
                       DEPENDS ${files} ${script} VERBATIM)
    target_sources(${library} PRIVATE page_files.c)
endfunction()
