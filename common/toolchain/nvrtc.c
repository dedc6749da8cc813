#include "common/toolchain/nvrtc.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/toolchain/nvrtc_library.h"

static int create_program(const struct nvrtc_api *api, const struct nvrtc_request *request, const char *name,
                          program_handle *program) {
    size_t count = 0;
    while (request->headers && request->headers[count].name)
        count++;
    const char **names = xcalloc(count + 1, sizeof *names), **texts = xcalloc(count + 1, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        names[i] = request->headers[i].name;
        texts[i] = request->headers[i].text;
    }
    int code = api->create(program, request->source, name, (int)count, texts, names);
    free(names);
    free(texts);
    return code;
}

static void fetch(program_handle program, size_getter *get_size, bytes_getter *get, struct strbuf *out) {
    size_t size = 0;
    if (get_size(program, &size) != NVRTC_CODE_SUCCESS || size == 0)
        return;
    strbuf_reserve(out, size);
    strbuf_set_len(out, get(program, out->data) == NVRTC_CODE_SUCCESS ? size : 0);
}

// The size that NVRTC gives for a text counts its NUL.
static void fetch_text(program_handle program, size_getter *get_size, bytes_getter *get, struct strbuf *out) {
    fetch(program, get_size, get, out);
    if (out->len)
        strbuf_set_len(out, strlen(out->data));
}

bool nvrtc_compile(const struct nvrtc_request *request, struct nvrtc_result *result, struct error *error) {
    *result = (struct nvrtc_result){.code = NVRTC_CODE_UNAVAILABLE, .code_name = "NVRTC is unavailable"};
    const struct nvrtc_library *library = request->library ? request->library : nvrtc_open(error);
    if (!library)
        return false;
    const struct nvrtc_api *api = library->api;
    const char *name = request->name ? request->name : "kernel.cu";
    program_handle program = NULL;
    result->code = create_program(api, request, name, &program);
    if (result->code == NVRTC_CODE_SUCCESS) {
        int option_count = 0;
        while (request->options && request->options[option_count])
            option_count++;
        result->code = api->compile(program, option_count, request->options);
        fetch_text(program, api->log_size, api->log, &result->log);
        if (request->want_ptx)
            fetch_text(program, api->ptx_size, api->ptx, &result->ptx);
        if (request->want_cubin && result->code == NVRTC_CODE_SUCCESS)
            fetch(program, api->cubin_size, api->cubin, &result->cubin);
        api->destroy(&program);
    }
    result->code_name = api->code_name(result->code);
    if (result->code == NVRTC_CODE_SUCCESS)
        return true;
    return error_set(error, "NVRTC %d.%d cannot compile %s (%s)%s%s", library->major, library->minor, name,
                     result->code_name, result->log.len ? ":\n" : "", strbuf_text(&result->log));
}

void nvrtc_result_release(struct nvrtc_result *result) {
    strbuf_release(&result->log);
    strbuf_release(&result->cubin);
    strbuf_release(&result->ptx);
}
