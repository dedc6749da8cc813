#include "replay/inject/cupti.h"
#include "common/base/alloc.h"
#include "common/base/str.h"
#include "tests/replay/mock/mock.h"

static const char *const functions[] = {"",
                                        "cuLaunchKernel",
                                        "cuLaunchKernelEx",
                                        "cuMemAlloc_v2",
                                        "cuMemFree_v2",
                                        "cuModuleLoadData",
                                        "cuGraphInstantiateWithFlags",
                                        "cuGraphLaunch"};
static bool enabled[COUNT_OF(functions)];
static cupti_callback *subscriber;

int cuptiSubscribe(void **handle, cupti_callback *callback, void *data) {
    *handle = data;
    subscriber = callback;
    return 0;
}

int cuptiGetResultString(int result, const char **text) {
    *text = result ? "an error" : "no error";
    return 0;
}

int cuptiEnableCallback(uint32_t enable, void *handle, int domain, uint32_t id) {
    (void)handle;
    if (domain == CUPTI_DRIVER)
        enabled[id] = enable;
    return 0;
}

int cuptiGetCallbackName(int domain, uint32_t id, const char **name) {
    if (domain != CUPTI_DRIVER || id >= COUNT_OF(functions))
        return INVALID_VALUE;
    *name = functions[id];
    return 0;
}

void mock_report_call(const char *function, void *arguments, int *result, uint64_t *note) {
    int id = str_index(functions, COUNT_OF(functions), function);
    if (enabled[id])
        subscriber(NULL, CUPTI_DRIVER, id,
                   &(struct cupti_call){result != NULL, function, arguments, result, .note = note});
}

void mock_report_module(const struct CUmod_st *module) {
    static uint32_t count;
    if (subscriber)
        subscriber(
            NULL, CUPTI_RESOURCE, CUPTI_MODULE_LOADED,
            &(struct cupti_resource){.module = &(struct cupti_module){++count, module->size, module->cubin}});
}
