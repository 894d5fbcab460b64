#!/bin/sh
# Install the named tools unless they are there: install-tools.sh VENV TOOL...
set -eu

venv=$(cd "$1" && pwd)
shift
PATH="$venv/bin:$PATH"

has() { command -v "$1" >/dev/null; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else has sudo && sudo "$@"; fi
}

is_there() {
    case $1 in
    iverilog) has iverilog && has vvp ;;
    icestorm) has icebox_vlog ;;
    chromium) has chromium || has chromium-browser || has google-chrome ;;
    qflow)
        has qflow || return 1
        techs=$(dirname "$(realpath "$(command -v qflow)")")/../share/qflow/tech
        [ -d "$techs/osu035" ] && [ -d "$techs/osu018" ] && [ -d "$techs/osu050" ]
        ;;
    *) has "$1" ;;
    esac
}

from_apt() {
    case $1 in
    icestorm) set -- fpga-icestorm ;;
    qflow) set -- qflow qflow-tech-osu035 qflow-tech-osu018 qflow-tech-osu050 ;;
    esac
    has apt-get || return 1
    [ -n "${updated-}" ] || as_root apt-get update -qq || return 1
    updated=yes
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

from_dnf() { has dnf && as_root dnf install -y "$1"; }

from_brew() {
    case $1 in
    iverilog) set -- icarus-verilog ;;
    chromium) set -- --cask chromium ;;
    esac
    has brew && brew install "$@"
}

# Needs no root. learnsynth looks for programs beside its interpreter first.
from_conda_forge() {
    [ "$1" = iverilog ] || return 1
    for conda in micromamba mamba conda; do
        if has "$conda"; then
            "$conda" create -y -q -p "$venv/icarus" --override-channels -c conda-forge iverilog &&
                ln -sf "$venv/icarus/bin/iverilog" "$venv/icarus/bin/vvp" "$venv/bin/"
            return
        fi
    done
    return 1
}

missing=
for tool in "$@"; do
    is_there "$tool" && continue
    echo "Installing $tool" >&2
    from_apt "$tool" || from_dnf "$tool" || from_brew "$tool" || from_conda_forge "$tool" ||
        missing="$missing $tool"
done
if [ -n "$missing" ]; then
    echo "error: no package manager here could install$missing;" \
        "docs/install.md says what each is. Put them on the PATH and run make again" >&2
    exit 1
fi
