#include "kernels/host/source.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/str.h"
#include "common/base/strlist.h"
#include "kernels/host/family.h"
#include "kernels/host/functions/functions.h"

extern const struct embedded_file device_files[];

static const char INCLUDE[] = "#include \"kernels/device/";

static bool read_device_file(const char *name, struct strbuf *text, struct error *error) {
    const char *folder = getenv("KERF_DEVICE_SOURCE");
    if (folder && *folder) {
        char *path = path_join(folder, name);
        bool read = file_read(path, text, error) || error_prefix(error, "KERF_DEVICE_SOURCE");
        free(path);
        return read;
    }
    const char *embedded = embedded_find(device_files, name);
    if (!embedded)
        BUG("kernels/device/%s is not embedded", name);
    strbuf_add_str(text, embedded);
    return true;
}

// Each file goes in once, where it is first included; so no #include may stand inside an #if.
static bool inline_file(const char *name, struct strlist *seen, struct strbuf *out, struct error *error) {
    if (strlist_contains(seen, name))
        return true;
    strlist_add(seen, name);
    struct strbuf text = {0};
    bool inlined = read_device_file(name, &text, error);
    strbuf_addf(out, "\n// ---- %s\n", name);
    for (const char *line = strbuf_text(&text); inlined && *line;) {
        size_t length = strcspn(line, "\n");
        if (str_starts_with(line, INCLUDE)) {
            const char *start = line + strlen(INCLUDE);
            char *included = xmemdup(start, strcspn(start, "\"\n"));
            inlined = inline_file(included, seen, out, error);
            free(included);
        } else if (!str_starts_with(line, "#pragma once")) {
            strbuf_addf(out, "%.*s\n", (int)length, line);
        }
        line += length + (line[length] == '\n');
    }
    strbuf_release(&text);
    return inlined;
}

bool source_emit(const struct kernel_spec *spec, struct strbuf *out, struct error *error) {
    const char *suffix = spec->arch == 90 ? "a" : "";
    strbuf_addf(out, "// A Kerf " KERF_VERSION " attention kernel. Compile it with:\n");
    strbuf_addf(out, "//   nvcc -std=c++17 -arch=sm_%d%s -cubin FILE\n", spec->arch, suffix);
    spec_add_defines(spec, out);
    struct strlist seen = {0};
    bool emitted = inline_file(family_of(spec->kernel)->source, &seen, out, error);
    if (spec->functions)
        strbuf_add_str(out, functions_with_id(spec->functions)->source);
    strlist_release(&seen);
    return emitted;
}
