#include "common/base/machine.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/strbuf.h"

// 0 if the group has none.
static size_t limit_of_group(const char *group, size_t len) {
    struct strbuf path = {0}, text = {0};
    strbuf_addf(&path, "/sys/fs/cgroup%.*s/memory.max", (int)len, group);
    size_t limit = file_read(path.data, &text, NULL) ? strtoull(strbuf_text(&text), NULL, 10) : 0;
    strbuf_release(&text);
    strbuf_release(&path);
    return limit;
}

size_t machine_memory(void) {
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    struct strbuf groups = {0};
    const char *line =
        file_read("/proc/self/cgroup", &groups, NULL) ? strstr(strbuf_text(&groups), "0::/") : NULL;
    const char *group = line ? line + strlen("0::") : "";
    for (size_t len = 0, whole = strcspn(group, "\n"); len <= whole; len++) {
        size_t limit = len == whole || group[len] == '/' ? limit_of_group(group, len) : 0;
        memory = limit && limit < memory ? limit : memory;
    }
    strbuf_release(&groups);
    return memory;
}
