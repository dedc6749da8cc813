// What the library of pause.c and front_ends.c say to each other. Once the tool has paused, it prints a NUL.
// Each request on the socket that is its stdin is then one byte, with the descriptors for a copy.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

// In the tool's environment.
#define PAUSE_INPUT "KERF_PAUSE_INPUT"   // the file, as the tool will name it
#define PAUSE_OFFSET "KERF_PAUSE_OFFSET" // how many of its bytes to read first

struct copy_descriptors {
    int streams[3], work_dir;
};

struct copy_request {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct copy_descriptors))];
};

struct copy_reply {
    pid_t copy;         // -1 if there is none
    double cpu_seconds; // of making it
};

// Readies it to be sent or received, and returns the place of the descriptors.
static inline void *copy_request_init(struct copy_request *request) {
    *request = (struct copy_request){.message = {.msg_iov = &request->data,
                                                 .msg_iovlen = 1,
                                                 .msg_control = request->control,
                                                 .msg_controllen = sizeof request->control},
                                     .data = {&request->byte, 1}};
    struct cmsghdr *header = CMSG_FIRSTHDR(&request->message);
    header->cmsg_len = CMSG_LEN(sizeof(struct copy_descriptors));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    return CMSG_DATA(header);
}
