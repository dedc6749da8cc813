// A program for the mock driver: kerf-mock-program CUBIN|SOURCE [clean|fault|small|graph|early|noisy|idle]
// `early` faults at a step that falls by one with each run, which it counts in the file "runs".
#include <stdio.h>

#include "common/base/file.h"
#include "common/base/str.h"
#include "common/toolchain/nvrtc.h"
#include "tests/replay/mock/mock.h"

enum { TABLE = 1000, ROWS = 64, STEPS = 10 };

static void *upload(const void *bytes, size_t size) {
    void *memory;
    driver.cuMemAlloc(&memory, size);
    driver.cuMemcpyHtoD(memory, bytes, size);
    return memory;
}

static int bad_step(const char *mode) {
    struct strbuf runs = {0};
    if (!str_equal(mode, "early"))
        return str_equal(mode, "clean") || str_equal(mode, "noisy") ? -1 : 7;
    file_read("runs", &runs, NULL);
    strbuf_add_char(&runs, '.');
    file_write("runs", runs.data, runs.len, NULL);
    int step = 8 - (int)runs.len;
    strbuf_release(&runs);
    return step;
}

static bool read_code(const char *path, struct strbuf *cubin) {
    struct nvrtc_result result = {0};
    bool ok = file_read(path, cubin, NULL);
    if (ok && str_ends_with(path, ".cu")) {
        const char *options[] = {"-arch=sm_90", "-DFROM_THE_PROGRAM", NULL};
        ok = nvrtc_compile(
            &(struct nvrtc_request){.source = cubin->data, .options = options, .want_cubin = true}, &result,
            NULL);
        strbuf_set_len(cubin, 0);
        strbuf_add(cubin, strbuf_text(&result.cubin), result.cubin.len);
    }
    nvrtc_result_release(&result);
    return ok;
}

int main(int argc, char **argv) {
    struct strbuf cubin = {0};
    const char *mode = argc > 2 ? argv[2] : "clean";
    if (!read_code(argv[1], &cubin) || !driver_open_for_replay(NULL))
        return 99;
    cu_module module;
    cu_kernel gather, noisy;
    uint64_t gain;
    driver.cuModuleLoadData(&module, cubin.data);
    strbuf_release(&cubin);
    driver.cuModuleGetFunction(&gather, module, "gather");
    driver.cuModuleGetFunction(&noisy, module, "noisy");
    driver.cuModuleGetGlobal(&gain, &(size_t){0}, module, "gain");
    driver.cuMemcpyHtoD((void *)gain, &(float){0.5f}, sizeof(float));
    if (str_equal(mode, "idle"))
        return 0;

    float values[TABLE], out[ROWS] = {0};
    int ids[ROWS], bad = str_equal(mode, "small") ? TABLE : 1 << 28, step_of_fault = bad_step(mode);
    for (int i = 0; i < TABLE; i++)
        values[i] = (float)i + 1;
    for (int i = 0; i < ROWS; i++)
        ids[i] = 7 * i + 1;
    void *table = upload(values, sizeof values), *unrelated = upload("a secret", 8);
    void *job[] = {upload(&table, sizeof table), upload(ids, sizeof ids)},
         *on_device = upload(out, sizeof out);
    void *parameters[] = {job, &on_device};
    struct cu_launch_config config = {.grid = {ROWS, 1, 1}, .block = {1, 1, 1}};

    cu_graph graph;
    cu_graph_exec executable = NULL;
    if (str_equal(mode, "graph")) {
        driver.cuStreamBeginCapture(NULL, 0);
        driver.cuLaunchKernelEx(&config, noisy, parameters + 1, NULL);
        driver.cuLaunchKernelEx(&config, gather, parameters, NULL);
        driver.cuStreamEndCapture(NULL, &graph);
        driver.cuGraphInstantiateWithFlags(&executable, graph, 0);
    }
    for (int step = 0; step < STEPS; step++) {
        if (step == step_of_fault)
            driver.cuMemcpyHtoD((int *)job[1] + BAD_ROW, &bad, sizeof bad);
        if (executable)
            driver.cuGraphLaunch(executable, NULL);
        else
            driver.cuLaunchKernelEx(&config, gather, parameters, NULL);
    }
    if (str_equal(mode, "noisy"))
        driver.cuLaunchKernelEx(&config, noisy, parameters + 1, NULL);
    if (driver.cuMemcpyDtoH(out, on_device, sizeof out) || driver.cuMemFree(unrelated)) {
        fputs("the program failed\n", stderr);
        return 5;
    }
    printf("out[1] is %g\n", out[1]);
    return 0;
}
