#include "autodd/launch/judge.h"

#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "autodd/launch/ptx_text.h"
#include "common/base/alloc.h"
#include "common/base/cli.h"
#include "common/base/lines.h"
#include "common/base/number_map.h"
#include "common/base/path.h"
#include "common/base/regex.h"
#include "common/base/str.h"
#include "common/toolchain/cubin_file.h"
#include "replay/run/code.h"

enum { POLL_MICROSECONDS = 2000 };

const char *code_file_name(enum code_form form) {
    return form == CODE_SOURCE ? "kernel.cu" : form == CODE_PTX ? "kernel.ptx" : NULL;
}

static size_t count_of(const char *text, const char *pattern) {
    struct regex *regex = regex_compile(pattern, NULL);
    size_t count = 0, len = strlen(text);
    for (struct regex_span found = {text, 0};
         regex_search_from(regex, text, len, (size_t)(found.start - text) + found.len, &found, 1);)
        count++;
    regex_free(regex);
    return count;
}

bool code_compile(const struct bundle *bundle, enum code_form form, const char *text, struct strbuf *cubin,
                  size_t *suspect_uses, struct error *error) {
    struct strbuf other = {0};
    bool ok;
    if (form == CODE_SOURCE) {
        ok = code_compile_source(bundle, bundle->modules.items, text, code_file_name(form), cubin, &other,
                                 error);
        // NVRTC does not warn of an unset variable in a loop, so one without an initializer counts too.
        *suspect_uses =
            count_of(strbuf_text(&other), "before its value is set|missing return") +
            count_of(text, "\\b(bool|char|short|int|long|unsigned|float|double|size_t)[ *]+\\w+ *;");
    } else {
        ptx_add_with_lines(text, code_file_name(form), &other);
        *suspect_uses = ptx_count_unset(text);
        ok = code_compile_ptx(bundle, other.data, code_file_name(form), cubin, error);
    }
    strbuf_release(&other);
    return ok;
}

size_t code_count_lines(struct blob code) {
    size_t count = 0;
    for (struct line rest = {code.data, code.size}, line; line_next(&rest, &line);) {
        size_t i = 0;
        while (i < line.len && isspace((unsigned char)line.text[i]))
            i++;
        count += i < line.len && !bytes_start_with(line.text + i, line.len - i, "//");
    }
    return count;
}

char *code_line_essence(const char *text, unsigned number) {
    struct line line = line_numbered((struct line){text, strlen(text)}, number);
    struct strbuf essence = {0};
    for (size_t i = 0; i < line.len && !bytes_start_with(line.text + i, line.len - i, "//"); i++)
        if (!isspace((unsigned char)line.text[i]))
            strbuf_add_char(&essence, line.text[i]);
    return strbuf_detach(&essence);
}

static uint64_t hash_machine_code(struct blob cubin) {
    static const char *const prefixes[] = {".text.", ".nv.constant", ".nv.global", ".nv.shared"};
    struct cubin_file file;
    uint64_t hash = 0;
    for (size_t i = 0; cubin_open(&file, cubin.data, cubin.size) && i < file.header.e_shnum; i++) {
        Elf64_Shdr section = cubin_section_at(&file, i);
        const char *bytes = section.sh_type == SHT_NOBITS ? NULL : cubin_section_bytes(&file, section);
        for (size_t j = 0; j < COUNT_OF(prefixes); j++)
            if (str_starts_with(cubin_section_name(&file, section), prefixes[j]))
                hash = mix_numbers(hash, bytes ? XXH3_64bits(bytes, section.sh_size) : section.sh_size);
    }
    return hash;
}

// Many edits leave the machine code as it was, and have their answer already.
static bool ask(const char *dir, const char *text, const struct strbuf *cubin) {
    uint64_t key = hash_machine_code((struct blob){.data = cubin->data, .size = cubin->len});
    char *asked = xformat("%s/%" PRIx64 JUDGE_QUESTION, dir, key);
    char *kept = xformat("%s/%" PRIx64 JUDGE_KEPT, dir, key),
         *lost = xformat("%s/%" PRIx64 JUDGE_LOST, dir, key);
    struct strbuf question = {0};
    strbuf_add(&question, text, strlen(text) + 1);
    strbuf_add(&question, cubin->data, cubin->len);
    bool waits = !file_exists(kept) && !file_exists(lost) &&
                 file_write_atomic(asked, question.data, question.len, NULL);
    while (waits && !file_exists(kept) && !file_exists(lost))
        usleep(POLL_MICROSECONDS);
    bool keeps = file_exists(kept);
    strbuf_release(&question);
    free(lost);
    free(kept);
    free(asked);
    return keeps;
}

static bool judge(const struct judge_brief *brief, const struct bundle *bundle, const char *dir,
                  const char *text) {
    struct strbuf cubin = {0};
    size_t suspect_uses;
    bool keeps = code_compile(bundle, brief->form, text, &cubin, &suspect_uses, NULL) &&
                 suspect_uses <= brief->suspect_uses && code_fits_launch(bundle, &cubin, NULL) &&
                 ask(dir, text, &cubin);
    strbuf_release(&cubin);
    return keeps;
}

int judge_launch(const char *dir) {
    char *brief_path = path_join(dir, JUDGE_BRIEF), *bundle_path = path_join(dir, JUDGE_BUNDLE);
    struct strbuf brief = {0}, text = {0};
    struct bundle bundle = {0};
    struct error error;
    bool ready =
        file_read(brief_path, &brief, &error) &&
        (brief.len == sizeof(struct judge_brief) || error_set(&error, "%s is damaged", brief_path)) &&
        bundle_read(&bundle, bundle_path, &error) &&
        file_read(code_file_name(((struct judge_brief *)brief.data)->form), &text, &error);
    int status = ready ? !judge((struct judge_brief *)brief.data, &bundle, dir, strbuf_text(&text))
                       : cli_error("%s", error.message);
    bundle_release(&bundle);
    strbuf_release(&text);
    strbuf_release(&brief);
    free(bundle_path);
    free(brief_path);
    return status;
}
