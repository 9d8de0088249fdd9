#!/usr/bin/env bash
# Prints the man page of the program at $1, from the --help of each of its commands.
set -euo pipefail
shopt -s inherit_errexit
rondo=$1

# Tables become tagged paragraphs, and what else is indented keeps its shape.
to_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./' | awk -F '  +' '
        /^$/ { table = 0; print ".PP"; next }
        /^(Commands|Options|Settings.*):$/ { table = 1; print; next }
        /^Usage: / { print "\\fB" substr($0, 8) "\\fR"; next }
        /^ / && table { print ".TP\n\\fB" $2 "\\fR\n" $3; next }
        /^ / { print ".EX\n" $0 "\n.EE"; next }
        { print }'
}

section_of() {
    sed -n "/^$1/,/^\$/p" | sed '1d;/^$/d'
}

describe_commands() {
    local name names help
    names=$("$rondo" "$@" --help | section_of Commands: | awk '{ print $1 }')
    for name in $names; do
        help=$("$rondo" "$@" "$name" --help)
        echo ".SS rondo $* $name"
        # What all commands take is said once, in its own sections.
        sed -E -e '/^Settings.*:$/,/^$/d' -e '/^ +--(json|help) /d' <<<"$help" |
            sed -z 's/Options:\n\n//' | to_roff
        describe_commands "$@" "$name"
    done
}

version=$("$rondo" --version)
overview=$("$rondo" --help)
settings=$("$rondo" run --help | section_of Settings)
commands=$(describe_commands)

cat <<EOF
.TH RONDO 1 $(date -u -r "$rondo" +%F) "$version" "Rondo manual"
.ad l
.nh
.SH NAME
rondo \\- $(sed -n '1{s/\.$//;s/^./\l&/;p}' <<<"$overview")
.SH SYNOPSIS
$(sed 1,2d <<<"$overview" | to_roff)
.SH COMMANDS
$commands
.SH SETTINGS
Each is a flag, a variable such as \\fBRONDO_WORKER_INTERVAL\\fR, and a key in the \\fB[rondo]\\fR
section of the \\fB\\-\\-config\\fR file, in that order of precedence. Defaults are in parentheses.
$(to_roff <<<"Settings:"$'\n'"$settings" | sed 1d)
.SH EXIT STATUS
0 on success, 1 after a refusal or a failure, and 2 for a bad argument or setting.
.SH FILES
.TP
.I /etc/rondo/rondo.ini
The settings of rondo.service.
.TP
.I PREFIX/share/rondo
The .proto files, examples and a sample rondo.ini.
.TP
.I PREFIX/share/doc/rondo
The manual.
EOF
