# shellcheck shell=bash
# What the entry scripts need, and how they get it. Everything that is fetched, Debian's packages
# aside, is cached outside the checkout.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rondo

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Prints the packages of the named groups of scripts/lib/packages.txt.
packages_of() {
    local release
    release=$(sed -nE 's/^VERSION_ID="?([0-9]+).*/\1/p' /etc/os-release)
    local group since last packages
    while read -r group packages; do
        IFS=@- read -r group since last <<<"$group"
        if [[ " $* " == *" $group "* ]] &&
            ((${release:-99} >= ${since:-0} && ${release:-99} <= ${last:-99})); then
            xargs -n 1 <<<"$packages"
        fi
    done <"$root/scripts/lib/packages.txt"
}

# Debian starts a server as it installs it, unless this hook refuses. We start our own.
install_without_daemons() (
    hook=/usr/sbin/policy-rc.d
    if [[ ! -e $hook ]]; then
        trap 'as_root rm -f "$hook"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$hook"
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "$@" >/dev/null
)

# Installs what is missing of the named groups.
need_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian; make sure that you have the likes of: $(packages_of "$@" | xargs)"
        return
    fi
    for package in $(packages_of "$@"); do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "sudo is missing; as root, run: apt-get install ${missing[*]}"
    say "installing ${missing[*]}"
    as_root apt-get update -qq || say "apt-get update failed; trying the lists at hand"
    install_without_daemons "${missing[@]}" || die "could not install ${missing[*]}"
}

# Has FILL fill the folder NAME of the cache, unless it was last filled from the same MANIFEST.
need_cached() (
    folder=$cache/$1 manifest=$2 fill=$3
    mkdir -p "$cache"
    exec 9>"$folder.lock"
    flock 9
    cmp -s "$manifest" "$folder/.manifest" && return
    say "fetching what ${manifest#"$root"/} lists into $folder"
    mkdir -p "$folder"
    "$fill" "$folder" "$manifest" || die "could not fetch what $manifest lists"
    cp "$manifest" "$folder/.manifest"
)

fill_kafka() {
    need_packages maven
    rm -f "$1"/*.jar
    cp "$2" "$1/pom.xml"
    mvn -q -B -f "$1/pom.xml" -DoutputDirectory="$1" \
        org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies >&2
}

need_kafka() {
    command -v java >/dev/null || need_packages java
    need_cached kafka "$root/scripts/lib/kafka-pom.xml" fill_kafka
}

fill_python() {
    need_packages python
    python3 -m venv "$1" && "$1/bin/pip" install -q --no-compile -r "$2" >&2
}

# Puts python, pytest, ruff and the rest of tests/requirements.txt on the PATH.
need_python() {
    need_cached venv "$root/tests/requirements.txt" fill_python
    PATH=$cache/venv/bin:$PATH
}

fill_node() {
    cp "$2" "$1/package.json"
    npm install --prefix "$1" --no-audit --no-fund --no-package-lock --loglevel error >&2
}

# Puts the JavaScript linters on the PATH.
need_node() {
    command -v npm >/dev/null || need_packages node
    need_cached lint-js "$root/scripts/lib/package.json" fill_node
    PATH=$cache/lint-js/node_modules/.bin:$PATH
}

# Configures the build folder FOLDER with the CMake options that follow, and builds it.
build_into() {
    local folder=$root/$1 options=("${@:2}")
    if [[ ! -e $folder/CMakeCache.txt ]]; then options+=(-G Ninja); fi
    if command -v ccache >/dev/null; then options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache); fi
    cmake -S "$root" -B "$folder" --log-level=WARNING "${options[@]}" >/dev/null
    cmake --build "$folder" --parallel "$(nproc)" >&2
}
