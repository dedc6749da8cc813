// Graphs are chains of kernels.
#include <string.h>

#include "common/base/alloc.h"
#include "tests/replay/mock/mock.h"

struct CUgraphNode_st {
    cu_kernel kernel;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra, *unused[2];
};

struct CUgraph_st {
    struct CUgraphNode_st nodes[4];
    char arguments[4][64];
    size_t sizes[4], count;
    void *extras[4][5];
};

static struct CUgraph_st graphs[4];
static size_t graph_count;
static cu_graph capturing;

int cuGraphCreate(cu_graph *graph, unsigned flags) {
    (void)flags;
    *graph = &graphs[graph_count++];
    return 0;
}

int cuStreamBeginCapture_v2(cu_stream stream, int mode) {
    (void)stream;
    return cuGraphCreate(&capturing, mode);
}

int cuStreamEndCapture(cu_stream stream, cu_graph *graph) {
    (void)stream;
    *graph = capturing;
    capturing = NULL;
    return 0;
}

int cuStreamIsCapturing(cu_stream stream, int *status) {
    (void)stream;
    *status = capturing != NULL;
    return 0;
}

bool mock_capture(cu_kernel kernel, const unsigned *grid, void **parameters) {
    if (!capturing)
        return false;
    size_t i = capturing->count++;
    void *extra[] = {(void *)1, capturing->arguments[i], (void *)2, &capturing->sizes[i], NULL};
    capturing->sizes[i] = mock_pack(kernel, parameters, NULL, capturing->arguments[i]);
    memcpy(capturing->extras[i], extra, sizeof extra);
    capturing->nodes[i] =
        (struct CUgraphNode_st){kernel, {grid[0], 1, 1}, {1, 1, 1}, .extra = capturing->extras[i]};
    return true;
}

// In the reverse of their order, which the recorder must not rely on.
int cuGraphGetNodes(cu_graph graph, cu_graph_node *nodes, size_t *count) {
    *count = graph->count;
    for (size_t i = 0; nodes && i < graph->count; i++)
        nodes[i] = &graph->nodes[graph->count - 1 - i];
    return 0;
}

int cuGraphNodeGetDependencies_v2(cu_graph_node node, cu_graph_node *before, void *edges, size_t *count) {
    (void)edges;
    *count = ((char *)node - (char *)graphs) % sizeof *graphs != 0;
    if (before && *count)
        *before = node - 1;
    return 0;
}

int cuGraphNodeGetType(cu_graph_node node, int *type) {
    enum { CONDITIONAL = 13 };
    (void)node;
    *type = getenv("MOCK_CONDITIONAL_NODES") ? CONDITIONAL : 0;
    return 0;
}

int cuGraphKernelNodeGetParams_v2(cu_graph_node node, void *out) {
    memcpy(out, node, sizeof *node);
    return 0;
}

int cuGraphInstantiateWithFlags(cu_graph *executable, cu_graph graph, unsigned long long flags) {
    void *arguments[] = {executable, graph};
    REPORTED(arguments, (*executable = graph, (int)flags));
}

static int run_graph(cu_graph graph) {
    for (size_t i = 0; i < graph->count; i++)
        mock_launch(graph->nodes[i].kernel, graph->nodes[i].grid, NULL, graph->nodes[i].extra);
    return 0;
}

int cuGraphLaunch(cu_graph graph, cu_stream stream) {
    void *arguments[] = {graph, stream};
    REPORTED(arguments, run_graph(arguments[0]));
}
