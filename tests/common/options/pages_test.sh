# What the five programs make of their tables: help, man pages, completions in real shells, and colour.
. "$KERF_SOURCE/tests/support/lib.sh"

programs=(autodd irdump assert_close kerf-attn kerf-replay)
share=$KERF_BIN/../share

# Each of these prints what its shell offers at the end of a line.
offers_of_bash() {
    local program=${1%% *} COMP_LINE=$1 COMP_POINT=${#1} typed=${1##*[ =]} COMPREPLY
    compopt() { compgen -f -- "$typed" || true; } # as readline does, when it is asked for its default
    # shellcheck source=/dev/null
    . "$share/bash-completion/completions/$program"
    "_$program" "$program" "$typed"
    printf '%s\n' "${COMPREPLY[@]}"
}

offers_of_fish() {
    fish --no-config -c 'source $argv[1]; complete --do-complete $argv[2]' \
        "$share/fish/vendor_completions.d/${1%% *}.fish" "$1" | cut -f1
}

# zsh completes only at a terminal. The line is typed into one, and each match is written down as it is added.
offers_of_zsh() {
    cat >"$CAPTURE/.zshrc" <<'END'
fpath=($SHARE/zsh/site-functions $fpath)
autoload compinit && compinit -u
compadd() {
    local -a matches
    (( ${@[(I)-[OAD]*]} )) || { builtin compadd -O matches "$@"; print -rl -- $matches >>$ZDOTDIR/offers; }
    builtin compadd "$@"
}
complete_and_leave() { zle complete-word; kill -9 $$; }
zle -N complete_and_leave && bindkey '^I' complete_and_leave
END
    : >"$CAPTURE/offers"
    SHARE=$share ZDOTDIR=$CAPTURE timeout 60 zsh -fc \
        'zmodload zsh/zpty; zpty shell zsh -d -i; zpty -wn shell "$1"; zpty -r shell' - "$1"$'\t' >/dev/null
    cat "$CAPTURE/offers"
}

expect_offer() {
    "offers_of_$shell" "$1" >"$CAPTURE/stdout"
    expect_stdout "(^|=)$2\$"
}

expect_completion_in() {
    local shell=$1
    need "$shell"
    touch kernel.cu
    expect_offer 'autodd --time-l' --time-limit
    expect_offer 'autodd --sanitizer race' racecheck
    expect_no_match memcheck "$CAPTURE/stdout"
    expect_offer 'autodd --sanitizer=race' racecheck
    expect_offer 'autodd ker' kernel.cu
    expect_offer 'irdump pas' passes
    expect_offer 'irdump show sa' sass
    expect_offer 'irdump stats --fail-on spill,wg' spill,wgmma
    expect_offer 'kerf-attn check dec' decode
    expect_offer 'kerf-replay run --with k' kernel.cu
    expect_offer 'kerf-replay record -- assert_cl' assert_close
}

test_bash_completes() { expect_completion_in bash; }
test_zsh_completes() { expect_completion_in zsh; }
test_fish_completes() { expect_completion_in fish; }

test_every_option_in_help_is_in_the_man_page_and_the_completion() {
    local commands
    for program in "${programs[@]}"; do
        sed 's/\\-/-/g' "$share/man/man1/$program.1" >manual
        commands=$("$program" --help | sed -n '/^Commands/,/^$/p' | grep -oP '^  \K[a-z]+' || true)
        for command in '' $commands; do
            offers_of_bash "$program $command --" >offers
            "$program" $command --help | grep -oP '^ +(-\w, )?\K--[a-z][a-z-]*' >options
            expect_equal "$(cat offers)" "$(cat options)"
            while read -r option; do expect_match "$option\\\\f" manual; done <options
        done
    done
}

test_the_man_pages_are_well_formed() {
    need groff
    for program in "${programs[@]}"; do
        expect_status 0 groff -man -ww -Tascii -P-cbou "$share/man/man1/$program.1"
        expect_stdout "^ +$program - [a-z]"
        expect_equal "$(cat "$CAPTURE/stderr")" ""
    done
}

test_the_programs_have_one_feel() {
    for program in "${programs[@]}"; do
        expect_status 0 "$program" --help
        expect_stdout '^Examples:'
        expect_stdout '^Exit status: 0 .*, 2 '
        expect_stdout "^Usage: $program .*\[options\]"
        expect_status 0 "$program" --version
        expect_stdout "^$program \(Kerf\) [0-9]+\.[0-9]+\.[0-9]+$"
        expect_status 2 "$program"
        expect_status 2 "$program" --no-progress --no-such-option
        expect_stderr "^$program: error: .*--no-such-option"
        NO_COLOR=1 expect_status 2 "$program" --color always --no-such-option
        expect_stderr $'\e\\[.*error'
    done
}

run_tests
