#include <stdio.h>

#include "common/base/cli.h"
#include "common/base/file.h"
#include "common/base/str.h"
#include "common/toolchain/nvrtc.h"
#include "irdump/stages/drivers.h"
#include "irdump/text/scan.h"

static bool save(const char *path, const struct strbuf *contents, struct error *error) {
    return !path || file_write(path, strbuf_text(contents), contents->len, error);
}

int nvrtc_step_main(int argc, char **argv) {
    if (argc < 2)
        return cli_usage_error("%s is for irdump's own use", argv[0]);
    const char *ptx_path = NULL, *cubin_path = NULL;
    struct strlist options = {0};
    for (int i = 2; i < argc; i++) {
        if (str_equal(argv[i], "-o") && i + 1 < argc)
            ptx_path = argv[++i];
        else if (str_equal(argv[i], "--cubin") && i + 1 < argc)
            cubin_path = argv[++i];
        else
            strlist_add(&options, argv[i]);
    }
    struct strbuf source = {0};
    struct nvrtc_result result = {0};
    struct error error;
    bool ok = file_read(argv[1], &source, &error);
    scan_blank_out_nuls(source.data, source.len);
    struct nvrtc_request request = {.source = strbuf_text(&source),
                                    .name = argv[1],
                                    .options = (const char *const *)options.items,
                                    .want_cubin = cubin_path != NULL,
                                    .want_ptx = true};
    ok = ok && nvrtc_compile(&request, &result, &error) && save(ptx_path, &result.ptx, &error) &&
         save(cubin_path, &result.cubin, &error);
    fputs(strbuf_text(&result.log), stderr);
    if (!ok && (result.code == NVRTC_CODE_SUCCESS || !result.log.len))
        cli_error("%s", error.message);
    nvrtc_result_release(&result);
    strbuf_release(&source);
    strlist_release(&options);
    return !ok;
}
