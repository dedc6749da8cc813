// Hashes of compiled code that leave out where its source stood. Many edits change none of it, and a program
// with the same code needs no other run.
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "common/base/number_map.h"
#include "common/base/strbuf.h"

// Of a host object's code and data, without its device code. 0 if it is no ELF file.
uint64_t fingerprint_of_object(const struct strbuf *object);
uint64_t fingerprint_of_ptx(const struct strbuf *ptx, uint64_t seed);

// Any number of threads may share one. None holds the fingerprint 0.
struct fingerprint_set {
    pthread_mutex_t lock;
    struct number_map members;
};

struct fingerprint_set *fingerprint_set_create(void);
void fingerprint_set_free(struct fingerprint_set *set); // accepts NULL
bool fingerprint_set_has(struct fingerprint_set *set, uint64_t fingerprint);
void fingerprint_set_add(struct fingerprint_set *set, uint64_t fingerprint);
