# For ./dev without root: unpacks the packages that apt-get downloaded into DEPS/root, makes them work from
# there, and writes DEPS/env, which puts them on the search paths.
#     unpack.sh DEPS
set -euo pipefail
shopt -s nullglob
deps=$1
root=$deps/root
triplet=$(uname -m)-linux-gnu

# An upgrade of an installed package stays out: a second C library would break every program.
unpack_new_packages() {
    local archive name
    mkdir -p "$root"/usr/{bin,lib,include}
    ln -sfn usr/lib "$root/lib"
    for archive in "$deps"/apt/cache/archives/*.deb; do
        name=$(basename "$archive")
        if grep -qsxF "$name" "$deps/unpacked"; then continue; fi
        if [ "$(dpkg-query -Wf '${db:Status-Status}' "${name%%_*}" 2>/dev/null)" != installed ]; then
            dpkg-deb --fsys-tarfile "$archive" | tar -x --keep-directory-symlink -C "$root"
        fi
        echo "$name" >>"$deps/unpacked"
    done
}

# A link may name a file that is now below the root, or one that the system had already.
mend_links() {
    local link target
    while IFS= read -r link; do
        target=$(readlink "$link")
        [[ $target == /* ]] || target=$(realpath -ms "$(dirname "${link#"$root"}")/$target")
        if [ -e "$root$target" ]; then
            ln -sfn "$root$target" "$link"
        elif [ -e "$target" ] || [ -e "${target#/usr}" ]; then
            ln -sfn "$(realpath -e "$target" 2>/dev/null || echo "${target#/usr}")" "$link"
        fi
    done < <(find "$root/usr" -xtype l -not -path '*/share/*')
}

# Linker scripts and pkg-config files hold absolute paths.
mend_paths() {
    local file
    for file in "$root/usr/lib/$triplet"/lib{c,m}.so; do
        [ -e "$file" ] && sed -i -E 's| /usr/lib/[^ ]*/([^ /]*\.a)| \1|g' "$file"
    done
    for file in "$root"/usr/{lib/"$triplet",share}/pkgconfig/*.pc; do
        sed -i --follow-symlinks -E 's#=/usr(/|$)#=${pcfiledir}/../../..\1#' "$file"
    done
}

# Compilers are wrapped, because nvcc and CMake call them without our flags, and because C++ needs the C
# headers to come last in the search.
wrap_compilers() {
    local name real flags
    flags=$(printf '%q ' -idirafter "$root/usr/include/$triplet" -idirafter "$root/usr/include" \
        "-B$root/usr/lib/$triplet" "-L$root/usr/lib/$triplet" "-Wl,-rpath,$root/usr/lib/$triplet")
    mkdir -p "$deps/bin"
    for name in gcc g++; do
        real=$(PATH=$root/usr/bin:${PATH//"$deps/bin:"/} command -v $name) || continue
        printf '#!/bin/bash\nexec %q "$@" %s\n' "$real" "$flags" >"$deps/bin/$name"
        chmod +x "$deps/bin/$name"
    done
    if [ -e "$deps/bin/gcc" ]; then ln -sf gcc "$deps/bin/cc"; fi
}

write_environment() {
    local certificates=("$root"/usr/share/ca-certificates/mozilla/*.crt) name value
    while read -r name value; do
        printf 'export %s=%q${%s:+:$%s}\n' "$name" "$value" "$name" "$name"
    done <<END
PATH $deps/bin:$root/usr/bin
LD_LIBRARY_PATH $root/usr/lib/$triplet:$root/usr/lib
PKG_CONFIG_PATH $root/usr/lib/$triplet/pkgconfig:$root/usr/share/pkgconfig
C_INCLUDE_PATH $root/usr/include/$triplet:$root/usr/include
PYTHONPATH $root/usr/lib/python3/dist-packages
END
    if [ ${#certificates[@]} -gt 0 ]; then
        cat "${certificates[@]}" >"$deps/certificates.pem"
        printf 'export PIP_CERT=${PIP_CERT:-%q}\n' "$deps/certificates.pem"
    fi
}

unpack_new_packages
mend_links
mend_paths
wrap_compilers
write_environment >"$deps/env"
