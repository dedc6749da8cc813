# Part of ./dev: getting Debian and Python packages, with root or without.
deps=$PWD/.deps
local_root=$deps/root

say() { printf '==> %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }

die() {
    printf 'dev: error: %s\n' "$*" >&2
    exit 2
}

# shellcheck source=/dev/null
use_unpacked() { if [ -e "$deps/env" ]; then . "$deps/env"; fi; }
use_unpacked

# A probe is a program, a header (NAME.h) or a pkg-config module (NAME.pc).
is_present() {
    case $1 in
    *.pc) has pkg-config && pkg-config --exists "${1%.pc}" ;;
    *.h) has cc && echo "#include <$1>" | cc -E - >/dev/null 2>&1 ;;
    *) has "$1" ;;
    esac
}

# Sets `apt` to the apt-get command that this user may run, and `apt_options` to what keeps it inside .deps.
choose_apt() {
    [ -z "${apt+set}" ] || return 0
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
    apt_options=()
    if [ "${KERF_INSTALL:-}" != local ] && [ "$(id -u)" = 0 ]; then
        true
    elif [ "${KERF_INSTALL:-}" != local ] && may_sudo; then
        apt=(sudo "${apt[@]}")
    else
        mkdir -p "$deps/apt/lists/partial" "$deps/apt/cache/archives/partial"
        # The system's update hooks write outside .deps.
        printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$deps/apt/no-hooks.conf"
        apt_options=(-c "$deps/apt/no-hooks.conf" -o "Dir::State::Lists=$deps/apt/lists"
            -o "Dir::Cache=$deps/apt/cache" -o Debug::NoLocking=1)
    fi
    # One unreachable source need not matter. If it does, the installation says so.
    "${apt[@]}" "${apt_options[@]}" -qq update >&2 || true
}

may_sudo() {
    has sudo || return 1
    sudo -n true 2>/dev/null || { [ -t 0 ] && id -nG | grep -qwE 'sudo|admin|wheel' && sudo -v; }
}

may_install() { [ "${KERF_INSTALL:-}" != never ] && has apt-get; }

is_available() {
    choose_apt
    apt-get "${apt_options[@]}" -qq --simulate install "$1" >/dev/null 2>&1
}

install_packages() {
    may_install || die "please install these Debian packages, or their equivalents: $*"
    say "Installing $*"
    choose_apt
    local install=("${apt[@]}" "${apt_options[@]}" -qq -y --no-install-recommends install)
    if [ ${#apt_options[@]} = 0 ]; then
        "${install[@]}" -o DPkg::Lock::Timeout=300 "$@" >/dev/null || die "apt-get could not install $*"
    else
        "${install[@]}" --download-only "$@" >/dev/null || die "apt-get could not download $*"
        bash scripts/unpack.sh "$deps"
        use_unpacked
    fi
    hash -r
}

# need_packages PROBE:PACKAGE...
need_packages() {
    local entry missing=()
    for entry; do
        is_present "${entry%%:*}" || missing+=("${entry#*:}")
    done
    [ ${#missing[@]} = 0 ] || install_packages "${missing[@]}"
}

# need_wheels FOLDER REQUIREMENT...: keeps exactly these Python packages in .deps/FOLDER.
need_wheels() {
    local folder=$deps/$1
    shift
    [ "$(cat "$folder/.requirements" 2>/dev/null)" != "$*" ] || return 0
    [ "${KERF_INSTALL:-}" != never ] || die "KERF_INSTALL=never, but $folder lacks $*"
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip ca-certificates
    say "Fetching $*"
    rm -rf "$folder"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --only-binary :all: \
        --no-warn-conflicts --target "$folder" "$@" >&2 || die "pip could not fetch $*"
    echo "$*" >"$folder/.requirements"
}
