# Writes the FILES of FOLDER into the C file OUTPUT, as the table that server/web/files.h declares.

set(source "#include \"server/web/files.h\"\n\nconst struct page_file page_files[] = {\n")
foreach(path IN LISTS FILES)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${FOLDER} OUTPUT_VARIABLE name)
    file(SIZE ${path} size)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND source "    {\"${name}\", (const unsigned char[]){${bytes}0}, ${size}},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}    {NULL, NULL, 0},\n};\n")
