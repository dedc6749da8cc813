#include "autodd/testers/local/message.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/regex.h"
#include "common/base/str.h"

// Lines are cut here, since a template's name can run to megabytes.
enum { MAX_LINE = 8192 };

struct rule {
    const char *pattern;
    enum message_rank rank;
    const char *replacement;
    struct regex *regex;
};

// The first that matches decides. Indented lines quote source code, which may say anything.
static struct rule ranks[] = {
    // A frame of LLVM's stack dump, past the signal handler: all that tells one of its crashes from another.
    {"^ *#?\\d+ +(\\S+ +)?0x\\w+ (clang|llvm|mlir)::(?!sys::|CrashRecovery|report_fatal|llvm_unreachable)",
     .rank = MESSAGE_CRASH},
    // The pass that was running, and what LLVM's verifier objects to before it gives up.
    {"^\\d+\\.\\tRunning pass (?!.*(Manager|Adaptor|[\"'](function|cgscc|loop[\\w-]*)[<(]))|note: Pipeline "
     "failed while|"
     "^(Instruction|PHI|Basic Block|Both "
     "operands|Call|Intrinsic|Attribute|Invalid|Terminator|Function|Stored|"
     "Operand|Referring|Only PHI|Entry block|Wrong types|Found return|Global)\\b[^:]{12,}!$",
     .rank = MESSAGE_ERROR},
    // MLIR says these of any pass that fails.
    {"error: (Failures have been detected while|A signal was caught while) processing",
     .rank = MESSAGE_NOISE},
    {"^\\s|^[^\\s:]*:\\d+:\\d+: note:|^\\S*\\(\\d+\\): (note|here)|^=+ ERROR SUMMARY|^SUMMARY:|^PLEASE |"
     "^\\d+ (\\w+ )?errors? (detected|generated)|aborted due to errors|^g?make(\\[\\d+\\])?: |"
     "^collect2: |^compilation terminated|^Compilation (terminated|aborted)|^ninja: |^FAILED: |"
     "^ERROR: \\w+ \\(",
     .rank = MESSAGE_NOISE},
    {"\\b(?i:warning)( #\\d+-D)?\\s*:", .rank = MESSAGE_WARNING},
    {"(?i:internal (compiler )?error)|error in backend|LLVM ERROR|UNREACHABLE executed|Assertion .*failed|"
     "^\\*\\*\\* Bad machine code|"
     "^=+ (Invalid|Uninitialized|Error: Race|Barrier|Race|Leaked|Misaligned|Illegal|Out-of|Stack overflow|"
     "Warp|Trace)|ERROR: \\w+Sanitizer|: runtime error: |^terminate called|^\\s*what\\(\\):",
     .rank = MESSAGE_CRASH},
    {"^(\\S+: (line \\d+: |\\d+: )? *\\d* *)?(Segmentation fault|Illegal instruction|Aborted|Bus error|"
     "Floating point exception|Killed|Trace/breakpoint trap)|died due to signal",
     .rank = MESSAGE_BARE_CRASH},
    {"\\b(?i:error|fatal)( #\\d+(-D)?)?\\s*:|undefined reference to|multiple definition of|CUDA.?(?i:error)|"
     "cudaError\\w+|illegal memory access|misaligned address|unspecified launch failure|"
     "illegal instruction was|device-side assert",
     .rank = MESSAGE_ERROR},
};

// Applied in order, each to every match.
static struct rule rewrites[] = {
    {"^ *#?\\d+ +(\\S+ +)?0x\\w+ (clang|llvm|mlir)::[^(]*\\K.*", .replacement = ""},
    {"^ *#?\\d+ +(\\S+ +)?0x\\w+ (?=clang::|llvm::|mlir::)", .replacement = "a crash in "},
    // Passes, functions and places in IR. A message may go on to quote the operation.
    {"^\\d+\\.\\t|^loc\\(.*\\): (?=error)|^.*note: (?=Pipeline failed)|(?<=Cannot select: )\\w+: |"
     "(?<=error: )\\S+:\\d+:\\d+: (in function .*?\\): )?",
     .replacement = ""},
    {"^Running pass .*?\\K on (function|module|loop|basic block) .*|: reproducer generated at.*|"
     " in function:? ['@]\\S+|(?<=explicitly marked illegal): .*|Cannot select:[^=]*= [\\w:]+\\K.*",
     .replacement = ""},
    {"^.*?(\\(\\d+\\)|:\\d+(:\\d+)?): (?=(catastrophic |fatal |internal (compiler )?|runtime "
     ")?(?i:error|warning|remark))",
     .replacement = ""},
    {"(?<=^ptxas )[^;]*, line \\d+; ", .replacement = ""},
    {"^.*: (?=Assertion .*failed)", .replacement = ""},
    {"^=+(\\d+=+)? ?|^\\S+: (line \\d+: |\\d+: ) *\\d* *(?=[A-Z])", .replacement = ""},
    {"^(Segmentation fault|Illegal instruction|Aborted|Bus error|Floating point exception|Killed)\\K.*",
     .replacement = ""},
    {" ?\\[with .*\\]| ?\\(aka .*?\\)|; did you mean.*| on (unknown )?address .*", .replacement = ""},
    {"(?<![\\w/])\\.{0,2}/[\\w.+-][^\\s\"':,;()\\]]*|[\\w./"
     "+-]+\\.(cu|cuh|ii|ptx|cubin|o|h|hpp|cpp|cc|ll|llir|mlir|ttg?ir)\\b",
     .replacement = "FILE"},
    // nvcc makes these up from a hash of the file, or by counting.
    {"(?<![A-Za-z0-9])(_GLOBAL__N_|_INTERNAL_|__nv_static_|__sti_|__device_stub_|__cuda_local_var_|tmpxft_)"
     "\\K\\w+|"
     "(?:\\b__T|\\b__par|\\bparam|\\bretval|\\b__local_depot|\\.L[A-Z]*|%[a-z]+)\\K\\d+\\b|\\$L__\\K\\w+",
     .replacement = ""},
    // Any name that is missing would give the same message, so that one stays.
    {"^.*(?i:unresolved|undefined).*(*SKIP)(*FAIL)|\\b_Z\\w+|\\b__cuda_sm\\d+_\\w+", .replacement = "NAME"},
    {"\\b0x[0-9a-fA-F]+\\b|(?<![#\\w])\\d+(\\.\\d+)?(e[-+]?\\d+)?\\b", .replacement = "N"},
    {"\\s{2,}|\\t", .replacement = " "},
    {"^ | $|\\r| (?=:)", .replacement = ""},
};

// Where a diagnostic says that it is.
static struct rule generated_file = {.pattern = "^[^\\s:(]*(tmpxft_|\\.cudafe\\d\\.|\\.stub\\.c\\b|\\."
                                                "fatbin\\.c\\b|\\blink\\.stub\\b)[^\\s:(]*[:(]\\d"};
static struct rule system_file = {
    .pattern =
        "^(/usr/|[^:(]*/(include/(c\\+\\+|crt)|targets/[\\w-]+/include|bin/+\\.\\./+include)/)[^:(]*[:(]\\d"};

static struct rule host_finding = {.pattern = "ERROR: \\w+Sanitizer|: runtime error: "};
static struct rule device_fault = {
    .pattern = "(?i)illegal ?(memory|address|instruction)|misaligned ?address|launch ?failure|invalid "
               "?address ?space|device-side assert|cudaErrorAssert|Assertion `[^']*` failed"};

static void compile_rule(struct rule *rule) {
    struct error error;
    if (!(rule->regex = regex_compile(rule->pattern, &error)))
        BUG("%s", error.message);
}

static void compile_rules(void) {
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        compile_rule(&ranks[i]);
    for (size_t i = 0; i < COUNT_OF(rewrites); i++)
        compile_rule(&rewrites[i]);
    compile_rule(&generated_file);
    compile_rule(&system_file);
    compile_rule(&host_finding);
    compile_rule(&device_fault);
}

static struct line prepare(struct line line) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_rules);
    return (struct line){line.text, line.len < MAX_LINE ? line.len : MAX_LINE};
}

enum message_rank message_rank(struct line line) {
    line = prepare(line);
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        if (regex_search(ranks[i].regex, line.text, line.len, NULL, 0))
            return ranks[i].rank;
    return MESSAGE_NOISE;
}

enum message_place message_place(struct line line) {
    line = prepare(line);
    return regex_search(generated_file.regex, line.text, line.len, NULL, 0) ? PLACE_GENERATED
           : regex_search(system_file.regex, line.text, line.len, NULL, 0)  ? PLACE_SYSTEM
                                                                            : PLACE_OWN;
}

bool message_is_host_finding(struct line line) {
    line = prepare(line);
    return regex_search(host_finding.regex, line.text, line.len, NULL, 0);
}

bool message_is_device_fault(const char *message) {
    struct line line = prepare((struct line){message, strlen(message)});
    return regex_search(device_fault.regex, line.text, line.len, NULL, 0);
}

// Adds the bare name of a C++ entity: "ns::Box<int>::get(int) const" gives "get".
static void add_bare_name(struct strbuf *out, const char *text, size_t len) {
    size_t start = out->len, depth = 0;
    for (size_t i = 0; i < len && (depth || text[i] != '('); i++) {
        if (text[i] == '<')
            depth++;
        else if (text[i] == '>' && depth)
            depth--;
        else if (!depth && text[i] == ':')
            strbuf_set_len(out, start);
        else if (!depth && text[i] != ' ')
            strbuf_add_char(out, text[i]);
    }
}

static bool is_entity(const char *text, size_t len) {
    if (!len || !(isalpha((unsigned char)text[0]) || text[0] == '_' || text[0] == ':'))
        return false;
    size_t word = strcspn(text, " <(:\"'");
    return word < len &&
           (text[word] != ' ' || word + 1 == len || memmem(text, len, "::", 2) || memchr(text, '<', len));
}

static void add_with_bare_names(struct strbuf *out, struct line line) {
    for (size_t i = 0; i < line.len; i++) {
        char c = line.text[i];
        strbuf_add_char(out, c);
        const char *inside = line.text + i + 1;
        const char *close = c == '"' || c == '\'' ? memchr(inside, c, line.len - i - 1) : NULL;
        if (!close)
            continue;
        size_t len = (size_t)(close - inside);
        if (is_entity(inside, len))
            add_bare_name(out, inside, len);
        else
            strbuf_add(out, inside, len);
        strbuf_add_char(out, c);
        i += len + 1;
    }
}

void message_normalize(struct line line, struct strbuf *out) {
    struct strbuf text = {0};
    line = prepare(line);
    strbuf_add(&text, line.text, line.len);
    for (size_t i = 0; i < COUNT_OF(rewrites); i++)
        regex_replace_all(rewrites[i].regex, rewrites[i].replacement, &text);
    strbuf_release(out);
    add_with_bare_names(out, (struct line){strbuf_text(&text), text.len});
    strbuf_release(&text);
}
