/* Runs an axisfold bundle, exported with `--target vulkan`, from its manifest alone. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "gpu.h"

static const char USAGE[] = "usage: run_bundle FOLDER\n"
                            "           check it on its test vectors\n"
                            "       run_bundle FOLDER INPUT... RESULT... [--dim NAME=N]...\n"
                            "           reduce raw files at these extents, and write each result\n";

typedef struct {
    char **paths; /* the folder, and then the files */
    size_t path_count;
    Scope extents;
} Options;

static Extent parse_extent(char *text) {
    char *sign = strrchr(text, '='); /* a name may have one too */
    if (!sign || !sign[1] || sign[1 + strspn(sign + 1, "0123456789")]) {
        fail("--dim takes NAME=N with a whole number, not \"%s\"", text);
    }
    *sign = '\0';
    return (Extent){text, strtod(sign + 1, NULL)};
}

/* It has no paths if the arguments make no sense. */
static Options parse_options(int count, char **arguments) {
    Options options = {.paths = allocate((size_t)count, sizeof *options.paths),
                       .extents.extents = allocate((size_t)count, sizeof(Extent))};
    for (int n = 1; n < count; n++) {
        char *argument = arguments[n];
        Scope *scope = &options.extents;
        if (strcmp(argument, "--dim") == 0 && n + 1 < count) {
            scope->extents[scope->extent_count++] = parse_extent(arguments[++n]);
        } else if (strncmp(argument, "--dim=", strlen("--dim=")) == 0) {
            scope->extents[scope->extent_count++] = parse_extent(argument + strlen("--dim="));
        } else if (argument[0] == '-' && (argument[1] == '-' || !options.path_count)) {
            return (Options){0};
        } else {
            options.paths[options.path_count++] = argument;
        }
    }
    return options;
}

static Bytes read_input(const Bundle *bundle, const Allocation *input, const char *path) {
    size_t size = file_size(path);
    if (size == input->tensor_bytes) return read_file(path);
    bool has_many = bundle->input_count > 1;
    fail("the input%s%s has %zu bytes, but the bundle takes %" PRIu64 "%s", has_many ? " " : "",
         has_many ? json_string_at(input->entry, "name") : "", size, input->tensor_bytes,
         has_dimensions(bundle) ? " at these extents" : "");
}

static void reduce_files(const Bundle *bundle, Scope extents, char **paths, size_t count) {
    size_t sources = bundle->input_count;
    if (count != sources + bundle->result_count) {
        fail("name a file for each of the bundle's %zu input%s, then for each of its %zu results",
             sources, sources == 1 ? "" : "s", bundle->result_count);
    }
    Launch launch = plan_launch(bundle, extents);
    Bytes *inputs = allocate(sources, sizeof *inputs);
    for (size_t n = 0; n < sources; n++) {
        inputs[n] = read_input(bundle, &launch.allocations[n], paths[n]);
    }
    Gpu gpu = open_gpu(bundle, choose_hardware(bundle, &launch, 1));
    const Bytes *results = run(&gpu, bundle, &launch, inputs);
    for (size_t n = 0; n < bundle->result_count; n++) write_file(paths[sources + n], results[n]);
}

int main(int count, char **arguments) {
    Options options = parse_options(count, arguments);
    if (!options.path_count) {
        fputs(USAGE, stderr);
        return 2;
    }
    Bundle bundle = read_bundle(options.paths[0]);
    if (options.path_count == 1 && !options.extents.extent_count) {
        check_bundle(&bundle);
    } else {
        reduce_files(&bundle, options.extents, options.paths + 1, options.path_count - 1);
    }
    return 0;
}
