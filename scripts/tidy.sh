# Runs clang-tidy on some files, and prints only its findings.
# The analyzer's default budget of paths takes several times as long.
set -o pipefail
clang-tidy -p build --quiet --extra-arg=-Xclang --extra-arg=-analyzer-config --extra-arg=-Xclang \
    --extra-arg=max-nodes=20000 "$@" 2>&1 | sed -E '/^[0-9]+ warnings? generated.*\.$/d'
