# Turns headers into a C program that prints the place and size of each field, and the value of each constant.
BEGIN {
    print "#include <kerf/assert_close.h>\n#include <kerf/attention.h>\n#include <stdio.h>"
    print "#define FIELD(s, f) printf(#s \".\" #f \" %zu %zu\\n\", offsetof(s, f), sizeof(((s *)0)->f));"
    print "#define VALUE(name) printf(#name \" %d\\n\", name);\nint main(void) {"
}

{ sub(/ *\/\/.*/, "") }
/^}/ { type = "" }

type && /;$/ {
    count = split($0, declarators, ",")
    for (i = 1; i <= count; i++) {
        gsub(/\[.*|;|.*[ *]/, "", declarators[i])
        print "FIELD(" type ", " declarators[i] ")"
    }
}

/^typedef struct .* {/ { type = $3 }

{
    for (rest = $0; match(rest, /KERF_[A-Z0-9_]+ = /); rest = substr(rest, RSTART + RLENGTH))
        print "VALUE(" substr(rest, RSTART, RLENGTH - 3) ")"
}

END { print "}" }
