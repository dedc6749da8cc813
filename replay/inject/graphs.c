// A fault in a graph names no kernel. So a graph's nodes are copied when it is instantiated, and run one at a
// time when it is launched, while the driver is left an empty graph to launch.
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/table.h"
#include "replay/inject/capture.h"
#include "replay/inject/inject.h"
#include "replay/inject/memory.h"
#include "replay/run/launch_config.h"

// Values of CUgraphNodeType.
enum { NODE_KERNEL, NODE_COPY, NODE_FILL, NODE_HOST, NODE_GRAPH, NODE_EMPTY, NODE_WAIT, NODE_RECORD };
enum { NODE_ALLOCATE = 10, NODE_FREE = 11 };

static const int kept_attributes[] = {CU_LAUNCH_COOPERATIVE, CU_LAUNCH_CLUSTER};

struct kernel_node {
    cu_kernel function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
    cu_kernel kernel;
    cu_context context;
};

struct step {
    cu_graph_node node;
    int type;
    union {
        struct kernel_node kernel;
        uint64_t copy[25]; // a CUDA_MEMCPY3D
        struct {
            uint64_t address, pitch;
            unsigned value, element_size;
            size_t width, height;
        } fill;
        struct {
            void (*function)(void *data);
            void *data;
        } host;
        cu_event event;
    };
    struct strbuf arguments;
    struct cu_launch_attribute attributes[COUNT_OF(kept_attributes)];
    unsigned attribute_count;
};

struct plan {
    VEC(struct step) steps;
    const char *obstacle; // to running them in place of the graph
};

static struct table plans = {.value_size = sizeof(struct plan)};

static void plan_release(struct plan *plan) {
    for (size_t i = 0; i < plan->steps.len; i++)
        strbuf_release(&plan->steps.items[i].arguments);
    vec_release(&plan->steps);
    plan->obstacle = NULL;
}

// A CUkernel leads to its library, and so to the PTX.
static cu_kernel handle_of(const struct kernel_node *node) {
    return node->kernel ? node->kernel : node->function;
}

static bool copy_arguments(struct step *step) {
    struct kernel kernel;
    if (!modules_identify(handle_of(&step->kernel), &kernel))
        return false;
    strbuf_release(&step->arguments);
    capture_arguments(&(struct launch){.parameters = step->kernel.parameters, .extra = step->kernel.extra},
                      kernel.function, &step->arguments, NULL);
    return true;
}

static bool read_kernel(struct step *step) {
    for (size_t i = 0; i < COUNT_OF(kept_attributes); i++) {
        struct cu_launch_attribute attribute = {.id = kept_attributes[i]};
        if (!driver.cuGraphKernelNodeGetAttribute(step->node, attribute.id, &attribute.value) &&
            attribute.value.words[0])
            step->attributes[step->attribute_count++] = attribute;
    }
    return !driver.cuGraphKernelNodeGetParams(step->node, &step->kernel) && copy_arguments(step);
}

static void add_graph(struct plan *plan, cu_graph graph);

static bool read_step(struct plan *plan, struct step *step) {
    cu_graph child;
    struct {
        uint64_t unused[14], address;
    } allocation;
    switch (step->type) {
    case NODE_KERNEL:
        return read_kernel(step);
    case NODE_COPY:
        return !driver.cuGraphMemcpyNodeGetParams(step->node, step->copy);
    case NODE_FILL:
        return !driver.cuGraphMemsetNodeGetParams(step->node, &step->fill);
    case NODE_HOST:
        return !driver.cuGraphHostNodeGetParams(step->node, &step->host);
    case NODE_WAIT:
        return !driver.cuGraphEventWaitNodeGetEvent(step->node, &step->event);
    case NODE_RECORD:
        return !driver.cuGraphEventRecordNodeGetEvent(step->node, &step->event);
    case NODE_GRAPH:
        if (driver.cuGraphChildGraphNodeGetGraph(step->node, &child))
            return false;
        add_graph(plan, child);
        return true;
    case NODE_ALLOCATE:
        return !driver.cuGraphMemAllocNodeGetParams(step->node, &allocation) &&
               memory_has_stand_in(allocation.address);
    case NODE_FREE:
        return session->fenced;
    default:
        return step->type == NODE_EMPTY;
    }
}

static void add_node(struct plan *plan, cu_graph_node node) {
    struct step step = {.node = node, .type = -1};
    driver.cuGraphNodeGetType(node, &step.type);
    if (read_step(plan, &step))
        vec_push(&plan->steps, step);
    else if (step.type == NODE_ALLOCATE || step.type == NODE_FREE)
        plan->obstacle = "it allocates memory";
    else
        plan->obstacle = "it has conditional nodes, or others that only a graph can run";
}

static bool is_ready(cu_graph_node node, const struct number_map *added) {
    size_t count = 0;
    driver.cuGraphNodeGetDependencies(node, NULL, NULL, &count);
    cu_graph_node *before = xcalloc(count + 1, sizeof *before);
    uint64_t *edges = xcalloc(count + 1, sizeof *edges);
    bool ready = !count || !driver.cuGraphNodeGetDependencies(node, before, edges, &count);
    for (size_t i = 0; ready && i < count; i++)
        ready = number_map_get(added, (uintptr_t)before[i]);
    free(edges);
    free(before);
    return ready;
}

// Nodes nearly always come after those that they depend on, so one round adds them all.
static void add_graph(struct plan *plan, cu_graph graph) {
    size_t count = 0;
    driver.cuGraphGetNodes(graph, NULL, &count);
    cu_graph_node *nodes = xcalloc(count + 1, sizeof *nodes);
    struct number_map added = {0};
    bool progresses = count && !driver.cuGraphGetNodes(graph, nodes, &count);
    while (progresses && added.count < count) {
        progresses = false;
        for (size_t i = 0; i < count; i++) {
            if (number_map_get(&added, (uintptr_t)nodes[i]) || !is_ready(nodes[i], &added))
                continue;
            add_node(plan, nodes[i]);
            number_map_put(&added, (uintptr_t)nodes[i], 1);
            progresses = true;
        }
    }
    if (added.count < count)
        plan->obstacle = "the driver does not give the order of its nodes";
    number_map_release(&added);
    free(nodes);
}

static struct plan *make_plan(cu_graph_exec executable, cu_graph graph) {
    struct plan *plan = table_insert(&plans, (uintptr_t)executable);
    plan_release(plan);
    add_graph(plan, graph);
    return plan;
}

static void instantiated(const struct call *call) {
    const struct {
        cu_graph_exec *executable;
        cu_graph graph;
    } *a = call->arguments;
    make_plan(*a->executable, a->graph);
}

static void updated(const struct call *call) {
    const struct {
        cu_graph_exec executable;
        cu_graph graph;
    } *a = call->arguments;
    make_plan(a->executable, a->graph);
}

static struct plan *plan_of_call(const struct call *call) {
    return table_insert(&plans, *(const uintptr_t *)call->arguments);
}

static void changed(const struct call *call) {
    plan_of_call(call)->obstacle = "it was changed after it was instantiated";
}

static void changed_kernel(const struct call *call) {
    const struct {
        cu_graph_exec executable;
        cu_graph_node node;
        const struct kernel_node *kernel;
    } *a = call->arguments;
    struct plan *plan = plan_of_call(call);
    for (size_t i = 0; i < plan->steps.len; i++) {
        struct step *step = &plan->steps.items[i];
        if (step->node != a->node)
            continue;
        step->kernel = *a->kernel;
        step->kernel.kernel = step->kernel.function ? NULL : step->kernel.kernel; // it may then be unset
        if (copy_arguments(step))
            return;
    }
    changed(call);
}

static void destroying(const struct call *call) {
    plan_release(plan_of_call(call));
}

static int run_kernel(struct step *step, cu_stream stream, bool for_real) {
    const struct kernel_node *node = &step->kernel;
    void *extra[] = {CU_EXTRA_BYTES, step->arguments.data, CU_EXTRA_SIZE, &step->arguments.len, NULL};
    struct launch launch = {handle_of(node),
                            {{node->grid[0], node->grid[1], node->grid[2]},
                             {node->block[0], node->block[1], node->block[2]},
                             node->shared_bytes,
                             stream,
                             step->attributes,
                             step->attribute_count},
                            .extra = step->arguments.len ? extra : NULL,
                            .in_graph = true};
    bool watched = launches_matter() && launch_begin(&launch);
    int result = for_real ? driver.cuLaunchKernelEx(&launch.config, launch.handle, NULL, launch.extra) : 0;
    return watched ? launch_end(result) : result;
}

static int run_fill(const struct step *step, cu_stream stream) {
    __typeof__(step->fill) fill = step->fill;
    size_t pitch = fill.height > 1 ? fill.pitch : fill.width * fill.element_size;
    if (fill.element_size == 1)
        return driver.cuMemsetD2D8Async(fill.address, pitch, fill.value, fill.width, fill.height, stream);
    if (fill.element_size == 2)
        return driver.cuMemsetD2D16Async(fill.address, pitch, fill.value, fill.width, fill.height, stream);
    return driver.cuMemsetD2D32Async(fill.address, pitch, fill.value, fill.width, fill.height, stream);
}

static int run_step(struct step *step, cu_stream stream) {
    switch (step->type) {
    case NODE_KERNEL:
        return run_kernel(step, stream, true);
    case NODE_COPY:
        return driver.cuMemcpy3DAsync(step->copy, stream);
    case NODE_FILL:
        return run_fill(step, stream);
    case NODE_HOST:
        return driver.cuLaunchHostFunc(stream, step->host.function, step->host.data);
    case NODE_WAIT:
        return driver.cuStreamWaitEvent(stream, step->event, 0);
    case NODE_RECORD:
        return driver.cuEventRecord(step->event, stream);
    default:
        return 0;
    }
}

static cu_graph_exec empty_graph(void) {
    static cu_graph_exec executable;
    cu_graph graph;
    if (!executable && !driver.cuGraphCreate(&graph, 0))
        driver.cuGraphInstantiateWithFlags(&executable, graph, 0);
    return executable;
}

struct graph_launch {
    cu_graph_exec executable;
    cu_stream stream;
};

static void launching(const struct call *call) {
    struct graph_launch *a = call->arguments;
    cu_stream stream = call_stream(call, a->stream);
    if (!launches_matter() || stream_is_capturing(stream))
        return;
    struct plan *plan = plan_of_call(call);
    if (session->task == TASK_CODE) {
        for (size_t i = 0; i < plan->steps.len; i++)
            if (plan->steps.items[i].type == NODE_KERNEL)
                run_kernel(&plan->steps.items[i], stream, false);
        return;
    }
    if (plan->obstacle || !plan->steps.len || !empty_graph()) {
        *call->note = (uintptr_t)(plan->obstacle ? plan->obstacle : "its nodes are not known");
        return;
    }
    int result = 0;
    for (size_t i = 0; !result && i < plan->steps.len; i++)
        result = run_step(&plan->steps.items[i], stream);
    struct error error;
    if (launches_matter() && !driver_check(result, "running a graph one node at a time", &error))
        inject_fail(&error);
    a->executable = empty_graph();
}

static void launched(const struct call *call) {
    const struct graph_launch *a = call->arguments;
    int ending = *call->note ? driver.cuStreamSynchronize(call_stream(call, a->stream)) : 0;
    if (ending)
        launches_blame_graph(ending, (const char *)*call->note);
}

const struct watch graph_watches[] = {
    {"cuGraphInstantiate", .after = instantiated},
    {"cuGraphInstantiate_v2", .after = instantiated},
    {"cuGraphInstantiateWithFlags", .after = instantiated},
    {"cuGraphInstantiateWithParams", .after = instantiated},
    {"cuGraphExecUpdate", .after = updated},
    {"cuGraphExecUpdate_v2", .after = updated},
    {"cuGraphExecKernelNodeSetParams_v2", .after = changed_kernel},
    {"cuGraphExecKernelNodeSetParams", .after = changed},
    {"cuGraphExecMemcpyNodeSetParams", .after = changed},
    {"cuGraphExecMemsetNodeSetParams", .after = changed},
    {"cuGraphExecHostNodeSetParams", .after = changed},
    {"cuGraphExecChildGraphNodeSetParams", .after = changed},
    {"cuGraphExecEventRecordNodeSetEvent", .after = changed},
    {"cuGraphExecEventWaitNodeSetEvent", .after = changed},
    {"cuGraphExecNodeSetParams", .after = changed},
    {"cuGraphNodeSetEnabled", .after = changed},
    {"cuGraphExecDestroy", .before = destroying},
    {"cuGraphLaunch", .before = launching, .after = launched, .keeps_lock = true},
    {0},
};
