#!/bin/sh
# Install Icarus Verilog unless it is there. The argument is the Python environment.
set -eu

venv=$(cd "$1" && pwd)
PATH="$venv/bin:$PATH"

has() { command -v "$1" >/dev/null; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else has sudo && sudo "$@"; fi
}

from_apt() {
    has apt-get && as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq iverilog
}

from_dnf() { has dnf && as_root dnf install -y iverilog; }

from_brew() { has brew && brew install icarus-verilog; }

# Needs no root. learnsynth looks for programs beside its interpreter first.
from_conda_forge() {
    for conda in micromamba mamba conda; do
        if has "$conda"; then
            "$conda" create -y -q -p "$venv/icarus" --override-channels -c conda-forge iverilog &&
                ln -sf "$venv/icarus/bin/iverilog" "$venv/icarus/bin/vvp" "$venv/bin/"
            return
        fi
    done
    return 1
}

if has iverilog && has vvp; then
    exit 0
fi
echo "Installing Icarus Verilog" >&2
from_apt || from_dnf || from_brew || from_conda_forge || {
    echo "error: Icarus Verilog could not be installed by apt-get, dnf, brew or conda;" \
        "put iverilog and vvp on the PATH and run make again" >&2
    exit 1
}
