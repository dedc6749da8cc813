// Getting a dump, and adding the costly stages to it on first use.
#pragma once

#include "irdump/listing/listing.h"
#include "irdump/stages/request.h"

// `input` is a dump folder, or else its dump is in `dir`. That dump is reused unless `fresh` is set or
// the options or any input differ; with no options, its own flags stand. True also when the compile failed:
// see dump_failed_step(). Release the dump either way.
bool dump_obtain(struct dump *dump, const char *input, const char *dir, const struct request_options *options,
                 bool fresh, struct error *error);

// The same for a source that nvcc has just compiled with --keep-dir, into `output`. Without `kept_dir`, it
// compiles.
bool dump_obtain_kept(struct dump *dump, const char *input, const char *dir,
                      const struct request_options *options, const char *kept_dir, const char *output,
                      struct error *error);
// Compiles a provisional dump again, if that is possible.
bool dump_add_lines(struct dump *dump, struct error *error);

// Makes the artifact unless the dump has it. The error says why it cannot be had.
bool stage_ensure(struct dump *dump, struct target *target, enum artifact artifact, struct error *error);
// Makes artifacts, a bit for each, for some targets, side by side. `reasons` is NULL, or has room for each
// artifact: why the first target lacks it, or nothing.
void stages_ensure(struct dump *dump, struct target *const *targets, size_t count, unsigned artifacts,
                   struct error *reasons);
// Makes a stage if need be, and parses it. `after` is as for listing_parse(). Release the listing either way.
bool stage_load(struct listing *listing, struct dump *dump, struct target *target, enum artifact stage,
                const char *after, struct error *error);
