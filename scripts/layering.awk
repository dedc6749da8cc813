# Reports every #include that runs against the layering in docs/architecture.md.
BEGIN {
    may_use["common"] = "common"
    may_use["assert_close"] = "common assert_close"
    may_use["replay"] = "common assert_close replay"
    may_use["irdump"] = "common assert_close replay irdump"
    may_use["autodd"] = "common assert_close replay autodd"
    may_use["kernels"] = "common assert_close replay kernels"

    # What autodd's folders may use of each other. Its top level puts them together.
    inner["model"] = "model"
    inner["search"] = "model search"
    inner["languages"] = "model languages"
    inner["testers"] = "model testers"
}

function complain(reason) {
    printf "%s:%d: %s: %s\n", FILENAME, FNR, reason, $0
    failed = 1
}

match($0, /^[ \t]*#[ \t]*include[ \t]*["<]/) {
    header = substr($0, RLENGTH + 1)
    split(FILENAME, here, "/")
    split(header, there, "/")
    part = there[1]
    if (part == "kerf")
        part = there[2] ~ /^assert_close/ ? "assert_close" : "kernels"
    if (!(here[1] in may_use))
        next
    if (part == "..")
        complain("write includes from the root")
    else if ((part in may_use || part == "tests") && !index(" " may_use[here[1]] " ", " " part " "))
        complain(here[1] " may not use " part)
    else if (here[1] == "autodd" && part == "autodd" && here[2] in inner && !index(" " inner[here[2]] " ", " " there[2] " "))
        complain("autodd/" here[2] " may use only these of autodd's folders: " inner[here[2]])
    else if (FILENAME ~ /^autodd\/search\// && part == "common" && there[2] != "base")
        complain("autodd/search knows no language and no toolchain")
    else if (FILENAME ~ /^common\/base\// && part == "common" && there[2] != "base")
        complain("common/base may use only itself")
}

END { exit failed }
