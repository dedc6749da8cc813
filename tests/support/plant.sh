# plant_bug DIR FILE OLD NEW: makes DIR a copy of the device source, with one text replaced in one of its files.
plant_bug() {
    local file=$1/$2 text
    rm -rf "$1"
    cp -r "$(dirname "${BASH_SOURCE[0]}")/../../kernels/device" "$1"
    text=$(<"$file")
    [[ $text == *"$3"* ]] || { echo "$2 no longer holds: $3" && exit 2; }
    printf '%s\n' "${text/"$3"/"$4"}" >"$file"
}
