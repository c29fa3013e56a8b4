/* Stands in for libFuzzer's main: runs a fuzz target once on each file named. */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void replay(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (file == NULL || fstat(fileno(file), &status) != 0)
        err(EXIT_FAILURE, "%s", path);
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size > 0 ? size : 1); /* Exact, so that ASan sees an overrun. */
    if (data == NULL || fread(data, 1, size, file) != size)
        err(EXIT_FAILURE, "%s", path);
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv) {
    if (argc < 2)
        errx(EXIT_FAILURE, "no input to replay");
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    printf("replayed %d inputs\n", argc - 1);
    return EXIT_SUCCESS;
}
